# docker compose --file docker/compose.yaml run --rm gpu train --task Isaac-SAPG-Reorient --device cuda
name: isaaclab_sapg

services:
  cpu: &service
    image: isaaclab_sapg
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        BASE_IMAGE: ${BASE_IMAGE:-python:3.12-slim}
        SAPG_CUDA: ${SAPG_CUDA:-13}
    read_only: true
    network_mode: ${SAPG_NETWORK:-none} # W&B needs `bridge`.
    environment: [WANDB_API_KEY]
    init: true
    shm_size: 2gb # For NCCL.
    stop_grace_period: 2m # Time to finish the iteration and save.
    volumes:
      - logs:/workspace/logs
      - cache:/cache

  gpu:
    <<: *service
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: all, capabilities: [gpu] }

volumes:
  logs:
  cache:
