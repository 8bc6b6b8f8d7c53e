# The tools come from the project's environment, at the versions in requirements.txt.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ./isaaclab.sh -p -m ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: ./isaaclab.sh -p -m ruff format
        language: system
        types: [python]
      - id: shellcheck
        name: shellcheck
        entry: ./isaaclab.sh -p -c "import os, sys, sysconfig; os.execv(sysconfig.get_path('scripts') + '/shellcheck', sys.argv)"
        language: system
        args: [--external-sources]
        types: [shell]
