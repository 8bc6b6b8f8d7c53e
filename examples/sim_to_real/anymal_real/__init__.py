from isaaclab_sapg.tasks import register_task

register_task(
    "Anymal-Real", env=f"{__name__}.env:Env", env_cfg=f"{__name__}.env_cfg:EnvCfg", agents=f"{__name__}.env_cfg:AGENTS"
)
