"""Keeps keys and passwords out of what a run records. Run folders, reports and W&B pages get shared."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from isaaclab_sapg.core.validation import InputError

HIDDEN = "<hidden>"

_NAME = (
    r"(?:(?:\w*_)?(?:(?:api|access|secret|private|wandb)_?key|(?:api|access|auth|bearer|hf|session)_?token"
    r"|secret|password|passwd)|token)"
)
"""The name of a setting that holds a credential. Other tokens, such as a transformer's ``cls_token``, are none."""

_URL = re.compile(r"://[^\s'\"]+")
_IN_URL = re.compile(
    r"(://)[^/?#]+(?=@)|([?&][\w-]*(?:sig|signature|credential|token|key|secret|password)=)[^&#]+", re.IGNORECASE
)
"""What precedes a user and password, or the secret part of a signed address, and then that part."""


def without_credentials(value: Any, name: Any = None) -> Any:
    """Return a copy of plain settings, or of a message, with every credential replaced by :data:`HIDDEN`."""
    if isinstance(value, dict):
        return {key: without_credentials(item, key) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(without_credentials, value))
    if not isinstance(value, str) or not value:
        return value
    if isinstance(name, str) and re.fullmatch(_NAME, name.rpartition(".")[2], re.IGNORECASE):
        return HIDDEN
    hidden = _URL.sub(lambda url: _IN_URL.sub(rf"\1\2{HIDDEN}", url[0]), value)
    return value if hidden == value else hidden  # Isaac Lab has subclasses of str.


def check_no_credentials(overrides: Iterable[str]) -> None:
    """Refuse an override that holds a credential. It cannot be hidden, because ``play`` applies it again."""
    for override in overrides:
        key, _, text = override.partition("=")
        is_in_mapping = re.search(rf"[{{,]\s*['\"]?{_NAME}['\"]?\s*:", text, re.IGNORECASE)
        is_text = not re.fullmatch(r"none|null|true|false|[-+]?[\d.]{1,8}", text, re.IGNORECASE)
        if is_in_mapping or (is_text and without_credentials(text, key) != text):
            raise InputError(
                f"The value of {key} seems to hold a key or a password, and overrides are recorded with the results."
                " Put a service's key in an environment variable, such as WANDB_API_KEY. For an address with a password"
                " or a signature, download the file and pass its path."
            )
