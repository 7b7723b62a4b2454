# pip install ".[docs]" && mkdocs build --strict
site_name: fitindex
use_directory_urls: false # So that the pages also open straight from the disk.

# The site mirrors the repository, so the README is its front page and a link to a file works in
# both. A link to a folder, or to a file at the top that is not Markdown, does not.
docs_dir: .
site_dir: build/site
exclude_docs: | # Of the folders, keep the theme's two and those that pages may link to.
  /*/
  !/assets/
  !/search/
  !/benchmarks/
  !/core/
  !/docs/
  !/examples/
  !/plugins/
  !/tests/
  __pycache__/

# A page in docs/ that is not listed here fails the build. Its title is its first heading.
nav:
  - Home: README.md
  - Worked studies:
      - docs/study-clinical.md
      - docs/study-survey.md
      - docs/study-scorecard.md
      - docs/study-thesis.md
      - docs/study-classes.md
      - docs/from-other-software.md
  - Comparing:
      - docs/comparing.md
      - docs/functions.md
      - docs/verdict.md
      - docs/reading-the-matrix.md
      - docs/inference.md
      - docs/effects.md
      - docs/diagnosis.md
      - docs/validation.md
      - docs/uncertainty.md
      - docs/subgroups.md
      - docs/slices.md
      - docs/recalibration.md
  - Kinds of data and model:
      - docs/designs.md
      - docs/censoring.md
      - docs/many-classes.md
      - docs/operating-points.md
      - docs/scorecards.md
      - docs/dask.md
  - Files and reports:
      - docs/app.md
      - docs/command-line.md
      - docs/files.md
      - docs/reports.md
  - Reference:
      - docs/reference.md
      - docs/indices.md
      - docs/methods.md
      - docs/notes.md
      - docs/limits.md
      - docs/performance.md
      - CHANGELOG.md
  - Extending:
      - docs/writing-a-plugin.md
      - docs/plugin-api.md
      - docs/plugin-reports.md
      - docs/plugin-files.md
      - docs/reference-plugins.md
      - docs/architecture.md
      - CONTRIBUTING.md
not_in_nav: |
  *.md
  !/docs/*.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # The reader's own fonts, so that no page asks the network for anything.
  features: [content.code.copy, toc.follow]

markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - same-dir
  - search
  - autorefs
  - mkdocstrings:
      handlers:
        python:
          paths: [core]
          options:
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
