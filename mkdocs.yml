site_name: effectscope
strict: true
use_directory_urls: false  # so that the built pages open from disk
exclude_docs: "*.py"

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

nav:
  - index.md
  - Start here:
      - guide.md
      - model-or-data.md
      - which-plot.md
      - gallery.md
      - migrating.md
  - Walk-throughs:
      - walkthroughs/clinical.md
      - walkthroughs/insurance.md
      - walkthroughs/first-look.md
  - Ask more:
      - thresholds.md
      - evidence.md
      - uncertainty.md
      - subgroups.md
  - Your model and data:
      - models.md
      - wrappers.md
      - rows.md
      - survival.md
      - dask.md
  - Publish:
      - figures.md
      - report.md
      - command.md
  - Reference:
      - methods.md
      - api.md
      - performance.md
      - architecture.md

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - toc:
      permalink: true
  - pymdownx.highlight
  - pymdownx.superfences:
      custom_fences:
        - name: mermaid
          class: mermaid
          format: !!python/name:pymdownx.superfences.fence_code_format

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
