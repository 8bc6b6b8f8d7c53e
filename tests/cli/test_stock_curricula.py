"""A resumed or loaded run keeps the curricula that Isaac Lab's own terms drive."""

import pytest
import torch
from isaaclab.envs import ManagerBasedRLEnv, mdp
from isaaclab.managers import CurriculumTermCfg
from isaaclab.terrains import MeshBoxTerrainCfg, TerrainGeneratorCfg, TerrainImporterCfg
from isaaclab_rl.rsl_rl import RslRlVecEnvWrapper

from isaaclab_sapg import EnsembleRunner
from isaaclab_sapg.envs.providers import load_experiment
from tests.support.cartpole import write_cartpole

pytestmark = pytest.mark.integration


def promote(env, env_ids):
    """Like Isaac Lab's term for terrain levels, it acts at every reset."""
    up = torch.ones_like(env.scene.terrain.terrain_levels[env_ids], dtype=torch.bool)
    env.scene.terrain.update_env_origins(env_ids, up, ~up)


def test_terrain_levels_and_the_step_count_come_back(tmp_path):
    assets = [f"env.scene.robot.spawn.usd_path={write_cartpole(tmp_path / 'cartpole.usda')}", "env.scene.ground=none"]
    levels = torch.tensor([3, 0, 1, 2, 3, 3, 0, 2])
    for start in ("anew", "resume", "load"):
        count = 16 if start == "load" else 8
        experiment = load_experiment("Isaac-Cartpole", "sapg", None, [*assets, f"env.scene.num_envs={count}"], "cpu")
        cfg = experiment.env_cfg
        tiles = TerrainGeneratorCfg(
            size=(9, 9), num_rows=4, sub_terrains={"box": MeshBoxTerrainCfg(box_height_range=(0.1, 0.2))}
        )
        cfg.scene.terrain = TerrainImporterCfg(prim_path="/World/ground", terrain_generator=tiles, visual_material=None)
        reweigh = {"term_name": "alive", "weight": 7.0, "num_steps": 10}
        cfg.curriculum = {
            "levels": CurriculumTermCfg(func=promote),
            "weight": CurriculumTermCfg(func=mdp.modify_reward_weight, params=reweigh),
        }
        env = ManagerBasedRLEnv(cfg)
        try:
            runner, terrain = EnsembleRunner(RslRlVecEnvWrapper(env), experiment.train_cfg, tmp_path), env.scene.terrain
            if start == "anew":
                runner.learn(1)
                terrain.terrain_levels[:] = levels
                runner.save(tmp_path / "model_0.pt")
                continue
            assert env.reward_manager.get_term_cfg("alive").weight != 7
            if start == "resume":
                assert runner.resume() == 1
            else:
                runner.load(tmp_path / "model_0.pt")
                levels = levels.repeat_interleave(2)
            assert torch.equal(terrain.terrain_levels, levels)
            assert torch.equal(env.scene.env_origins, terrain.terrain_origins[levels, terrain.terrain_types])
            assert env.reward_manager.get_term_cfg("alive").weight == 7
        finally:
            env.close()
