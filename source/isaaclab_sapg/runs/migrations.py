"""Brings checkpoints and run folders of earlier formats to today's, on reading. No other code knows those formats.

Format 1 to 2: the tensors of rsl_rl's model gained the prefix ``model.``.
Format 2 to 3: the algorithm's name, the package's version and the whole config are recorded, and classes have moved.
Files of rsl_rl's own PPO have no format number, and are read as well.
"""

from __future__ import annotations

from typing import Any

from isaaclab_sapg.core.trees import flattened, merged, without
from isaaclab_sapg.core.validation import InputError

FORMAT_VERSION = 3

_MOVED = {
    "isaaclab_sapg.ensemble.algorithm:Ensemble": "isaaclab_sapg:Ensemble",
    "isaaclab_sapg.baselines.pbt.population:Population": "isaaclab_sapg:Population",
    "isaaclab_sapg.ensemble.extensions.": "isaaclab_sapg.algorithms.ensemble.extensions.",
    "isaaclab_sapg.robots.": "isaaclab_sapg.assets.",
    "paper_models:": "isaaclab_sapg.algorithms.ensemble.models.papers:",
}
"""The beginnings of class paths."""

_ADDED_WITHIN_FORMAT_3 = {"latent_init_std": 1.0, "pool_std_gradients": False}
_ADDED_TO_ALGORITHM: dict[str, Any] = {
    "rnd_cfg": None,
    "symmetry_cfg": None,
    "share_cnn_encoders": False,
    "shared_modules": [],
    "extensions": {},
    **_ADDED_WITHIN_FORMAT_3,
    "scouting": {"strength": 0.0, "stall": 0.2},
    "imitation": {"weight": 0.0, "iterations": 300},
}
"""Keys that did not exist yet, with the values that do what was done then."""
_ONCE_ANY_FALSE_VALUE = ("rnd_cfg", "symmetry_cfg", "share_cnn_encoders")


def upgraded(checkpoint: Any, name: str) -> dict[str, Any]:
    """Return a checkpoint of this package, or of rsl_rl's PPO, in today's format. Refuse anything else."""
    if not isinstance(checkpoint, dict) or not {"format_version", "actor_state_dict"} & checkpoint.keys():
        raise InputError(
            f"{name} was not written by isaaclab_sapg, or by the PPO of rsl_rl 5. Use a model_<iteration>.pt of those."
        )
    if "format_version" not in checkpoint:
        checkpoint = _from_rsl_rl(checkpoint)
    check_is_readable(checkpoint["format_version"], name)
    for upgrade in (_from_format_1, _from_format_2)[checkpoint["format_version"] - 1 :]:
        checkpoint = upgrade(checkpoint)
    if "config" in checkpoint:
        checkpoint = checkpoint | {"config": upgraded_agent(checkpoint["config"])}
    return checkpoint | {"format_version": FORMAT_VERSION}


def check_is_readable(version: int, name: str) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{name} has format {version}, and this version reads up to {FORMAT_VERSION}. Upgrade isaaclab_sapg."
        )


def upgraded_manifest(metadata: dict[str, Any]) -> dict[str, Any]:
    """Return the ``metadata`` of a ``run.json`` in today's format."""
    overrides = (str(override).partition("=") for override in metadata.get("overrides", []))
    return metadata | {"overrides": [f"{key}={_moved(text)}" for key, _, text in overrides]}


def upgraded_agent(agent: dict[str, Any], metadata: dict[str, Any] | None = None) -> dict[str, Any]:
    """Return a stored training config in today's format. ``metadata`` is that of the run's manifest."""
    if "algo" in agent:
        is_ensemble = "latent_dim" in agent.get("algorithm", {})
        return agent | {"algorithm": _ADDED_WITHIN_FORMAT_3 | agent["algorithm"]} if is_ensemble else agent
    agent, metadata = {key: _moved(value) for key, value in agent.items() if key != "chosen_settings"}, metadata or {}
    algorithm = agent.get("algorithm", {})
    if "num_policies" not in algorithm:
        return agent | ({"algo": "stock"} if metadata.get("request") else {})
    for role in ("actor", "critic"):  # A model without memory could carry the keys of one.
        if (agent.get(role) or {}).get("class_name") == "MLPModel":
            agent[role] = {key: value for key, value in agent[role].items() if not key.startswith("rnn_")}
    algorithm = {key: value for key, value in algorithm.items() if value or key not in _ONCE_ANY_FALSE_VALUE}
    shift = "relabelled" if algorithm["aggregation"]["clip"] == "centered" else "nothing"
    algorithm = merged(_ADDED_TO_ALGORITHM | {"advantage_shift": shift}, algorithm)
    # Format 1 could record an --algo that it had not applied, so the name counts only if overrides explain it.
    has_changes = any(override.startswith("agent.algorithm.") for override in metadata.get("overrides", ()))
    algo = metadata["algo"] if has_changes and metadata.get("request") else _algorithm_with(flattened(algorithm))
    added = {"pbt": {"mutate_rewards": []} | agent["pbt"]} if "pbt" in agent else {}
    return agent | added | {"algo": algo, "algorithm": algorithm}


def upgraded_env(env: dict[str, Any]) -> dict[str, Any]:
    """Return a stored environment config in today's format."""
    env = _moved(env)
    solver = ((env.get("sim") or {}).get("physics") or {}).get("solver_cfg") or {}
    solver.pop("refusal", None)  # A method, which was saved by accident.
    if "fell_back_to_cpu" in env:  # Only tasks that are built on TaskEnv have this key.
        env.setdefault("revision", 1)
        if "fall_distance" in env or "object_families" in env:  # The hands and the Kuka.
            env.setdefault("compact_observations", False)
        if "max_offset" in env:  # The Franka.
            env = {"compact_observations": False, "teacher": False} | env
    return env


def _moved(value: Any) -> Any:
    """Return a copy with today's class paths."""
    if isinstance(value, dict):
        return {key: _moved(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_moved, value))
    for old, new in _MOVED.items():
        if isinstance(value, str) and value.startswith(old):
            return new + value.removeprefix(old)
    return value


def _algorithm_with(settings: dict[str, Any]) -> str:
    """Return the name that fits an ensemble's flattened settings."""
    if settings["class_name"] == "isaaclab_sapg:Population":
        return "pbt"
    if settings["num_policies"] == 1:
        return "ppo"
    if settings["evolution.num_replaced"]:
        return "ecpo" if settings["coupling.beta"] else "epo"
    return "cpo" if settings["coupling.beta"] else "sapg"


def _from_rsl_rl(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """Return it in format 2. One that this package exported has its models' config in ``infos``."""
    unknown = dict.fromkeys(("task", "num_observations", "num_actions", "curriculum", "infos"))
    infos, sections = checkpoint.get("infos"), ("actor", "critic", "obs_groups")
    is_export = isinstance(infos, dict) and {*sections} <= infos.keys()
    return {**unknown, **checkpoint} | {
        "format_version": 2,
        "progress": {"iteration": checkpoint.get("iter", -1) + 1, "env_steps": 0},
        "stock_cfg": {key: checkpoint["infos"][key] for key in sections} if is_export else {},
    }


def _from_format_1(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """The tensors keep their order, so the optimiser's state still fits."""
    is_shared = checkpoint["ensemble_cfg"]["algorithm"]["shared_trunk"]
    return checkpoint | {
        name: {key if key == "latents" else f"model.{key}": value for key, value in checkpoint[name].items()}
        for name in ("actor_state_dict",) + (() if is_shared else ("critic_state_dict",))
    }


def _from_format_2(old: dict[str, Any]) -> dict[str, Any]:
    new = {key: value for key, value in old.items() if key not in ("ensemble_cfg", "stock_cfg")}
    config: dict[str, Any] = {"algo": "stock"} | upgraded_agent(old.get("ensemble_cfg") or old.get("stock_cfg", {}))
    family = config["algo"] if config["algo"] in ("stock", "pbt") else "sapg"
    num_policies = config.get("algorithm", {}).get("num_policies", 1)
    new |= {"package_version": "0.1.0", "algo": config["algo"], "family": family, "config": config}
    new |= {"num_policies": num_policies, "assigned_settings": old.get("assigned_settings", {})}
    new["progress"], new["generators"] = without(old["progress"], ["rng"]), old["progress"].get("rng")
    new.setdefault("isaac_lab", old.get("resume", {}).get("ranks", [{}])[0].get("isaac_lab", {}))
    births = old.get("evolution_state_dict", {}).get("lineage", [])
    new["lineage"] = [tuple(birth[key] for key in ("iteration", "child", "parent_a", "parent_b")) for birth in births]
    if family == "pbt":
        new |= _population_from_format_2(old)
    if "resume" in old and family != "stock":
        ranks = [
            _rank_from_format_2(state, old["resume"]["num_envs"], num_policies) for state in old["resume"]["ranks"]
        ]
        new["resume"] = old["resume"] | {"ranks": ranks}
    return new


def _population_from_format_2(old: dict[str, Any]) -> dict[str, Any]:
    """The mutated settings were only in the rounds' state, and the top level has the best learner's."""
    population, rounds = old["population"], old["population"]["rounds"]
    mutated = [without(settings, ["learning_rate"]) for settings in rounds["hyperparameters"]]
    learners = [{"assigned_settings": own} | state for state, own in zip(population["learners"], mutated, strict=True)]
    return {
        "population": population | {"learners": learners},
        "assigned_settings": learners[population["best"]]["assigned_settings"],
        "lineage": [(iteration, learner, source, source) for iteration, learner, source in rounds["lineage"]],
    }


def _rank_from_format_2(state: dict[str, Any], num_envs: int, num_policies: int) -> dict[str, Any]:
    if "learners" in state:
        return state | {"learners": [_rank_from_format_2(own, num_envs, 1) for own in state["learners"]]}
    if "owners" in state:
        return without(state, ["owners"]) | {"policy_ids": state["owners"]}
    import torch  # It takes seconds, and reading a run folder does not need it.

    # Each environment's policy was not saved yet. It came from this shuffle, whatever the terrain.
    order = torch.randperm(num_envs - 1, generator=torch.Generator().manual_seed(0)) + 1
    return state | {"policy_ids": torch.cat((order.new_zeros(1), order)) % num_policies}
