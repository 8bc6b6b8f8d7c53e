"""Builds the extensions that the settings ask for."""

from __future__ import annotations

from isaaclab_sapg.ensemble.config.classes import find_class

from .coupling import Coupling
from .discriminator import Discriminator
from .evolution import Evolution
from .imitation import Imitation
from .protocol import Context, Extension
from .rnd import Curiosity
from .scouting import Scouting
from .symmetry import Mirroring


def build_extensions(context: Context) -> dict[str, Extension]:
    """Return them by name, in the order in which their hooks run: the built-in ones, then the user's."""
    cfg = context.cfg
    built_in: dict[str, tuple[type[Extension], object]] = {
        "coupling": (Coupling, cfg.coupling.beta or cfg.coupling.reverse_temperature),
        "discriminator": (Discriminator, cfg.discriminator.reward_scale),
        "rnd": (Curiosity, cfg.rnd_cfg),
        "symmetry": (Mirroring, cfg.symmetry_cfg),
        "imitation": (Imitation, cfg.imitation.weight),
        "scouting": (Scouting, cfg.scouting.strength),
        "evolution": (Evolution, cfg.evolution.num_replaced),
    }
    extensions = {name: cls(context) for name, (cls, is_on) in built_in.items() if is_on}
    for name, keys in cfg.extensions.items():
        cls = find_class(f"algorithm.extensions.{name}.class_name", keys["class_name"], Extension)
        extensions[name] = cls(context, **{key: value for key, value in keys.items() if key != "class_name"})
    for extension in extensions.values():
        extension.to(context.device)
        context.trainer.loss_hooks.append(extension.on_loss)
    return extensions
