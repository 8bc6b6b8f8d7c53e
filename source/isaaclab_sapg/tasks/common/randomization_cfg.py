"""Settings of ``presets=randomized``."""

from isaaclab.utils import configclass

from isaaclab_sapg.core.validation import check_settings


@configclass
class DomainRandomizationCfg:
    """Each environment draws its values once, when the scene is built."""

    friction_range: tuple[float, float] = (0.6, 1.3)
    """Of the robots and the objects."""
    mass_range: tuple[float, float] = (0.8, 1.2)
    """A factor for each link and each object."""
    gain_range: tuple[float, float] = (0.75, 1.25)
    """A factor for each joint's stiffness, and one for its damping."""
    gravity_noise: float = 0.4
    """Half-width along each axis [m/s²]. PhysX has one gravity for all environments."""
    max_action_delay: int = 2
    """In control steps."""
    action_noise: float = 0.02
    observation_noise: float = 0.01
    """Deviations of the noise that each step adds to the action, and to the groups ``policy`` and ``student``."""

    def validate_config(self) -> None:
        check_settings("env.domain_randomization", self, "friction_range mass_range gain_range", above=0)
        check_settings("env.domain_randomization", self, "gravity_noise action_noise observation_noise", least=0)
        check_settings("env.domain_randomization", self, "max_action_delay", least=0, most=100)
