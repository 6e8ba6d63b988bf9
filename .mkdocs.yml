site_name: xcausal
site_description: What drives what, where, and with what delay
site_dir: build/manual
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

nav:
  - index.md
  - Guide:
      - getting-started.md
      - choosing.md
      - results.md
      - figures.md
      - data.md
      - fields.md
      - large-data.md
      - command-line.md
  - Background:
      - methods.md
      - classes.md
      - papers.md
      - benchmarks.md
      - comparison.md
  - Reference:
      - api.md
      - contributing.md
      - changelog.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            extensions: [docs/own_types.py]
            heading_level: 3
            separate_signature: true
            show_root_heading: true
            show_source: false
