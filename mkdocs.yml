site_name: isaaclab_sapg
theme: {name: material, font: false}
hooks: [scripts/mkdocs_hooks.py]
validation: {omitted_files: warn, unrecognized_links: warn, anchors: warn}
markdown_extensions: [pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [source]
          options:
            {heading_level: 3, show_root_heading: true, show_root_full_path: false, show_source: false,
             docstring_options: {warn_missing_types: false}}
nav:
  - index.md
  - Start: [install.md, tutorial.md, troubleshooting.md]
  - Use: [commands.md, your-task.md, your-robot.md, python.md, experiments.md, long-runs.md, diagnostics.md, deployment.md]
  - Methods: [algorithms.md, baselines.md, extending.md]
  - Simulation: [tasks.md, aids.md, physics.md]
  - Figures: [results.md, performance.md]
  - Reference: [api.md, CHANGELOG.md, development.md]
