"""Config of the bank of start states."""

from __future__ import annotations

from isaaclab.utils import configclass

from isaaclab_sapg.core.validation import check_settings


@configclass
class StartBankCfg:
    """Some episodes start from the best moments of earlier ones. They count in no score, fitness or curriculum."""

    share: float = 0.5
    """Of all episodes, at most. The others start from the task's own resets."""
    episode_length_s: float = 2.5
    """The time that such an episode has [s]."""
    size: int = 4
    """Starts for each environment."""
    renewal: float = 0.25
    """The chance that an episode's best moment replaces a start, once the bank is full."""
    controller: str | None = None
    """``package.module:Name``. ``Name(env)()`` returns actions, and its episodes fill the bank at the first reset."""
    controller_steps: int = 300

    def validate_config(self) -> None:
        check_settings("env.start_bank", self, "share", above=0, most=0.95)
        check_settings("env.start_bank", self, "renewal", least=0, most=1)
        check_settings("env.start_bank", self, "episode_length_s", above=0)
        check_settings("env.start_bank", self, "size controller_steps", least=1)
