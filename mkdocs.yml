site_name: lyapopt
theme: {name: readthedocs, highlightjs: false}
nav:
  - index.md
  - choosing.md
  - Front ends: [minimize.md, torch.md, jax.md, sklearn.md, dense.md, compare.md]
  - Mini-batches: [shuffled.md, beta2.md]
  - Running: [studies.md, clusters.md, stopping.md, limits.md]
  - Evidence: [methods.md, benchmarks.md, reproductions.md]
  - Reference: [api.md, examples.md, architecture.md]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - pymdownx.snippets:
      base_path: [!relative $config_dir]
      check_paths: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_source: false
            show_if_no_docstring: true
            separate_signature: true
            show_attribute_values: false
            heading_level: 3
            filters: ["!^_"]
            docstring_options: {warnings: false}
