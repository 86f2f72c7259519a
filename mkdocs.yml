site_name: wireproof
strict: true
# A link then works from a folder of files too.
use_directory_urls: false
hooks: [docs/site/outside_links.py]
exclude_docs: |
  *.py
  __pycache__/
not_in_nav: /repository/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # Otherwise each page fetches fonts from another host.
  features: [content.code.copy, navigation.footer, navigation.sections, navigation.tabs, search.highlight]
extra_css: [site/tables.css]
plugins:
  - search:
      # So that prophet.max_down_time is found by its last part.
      separator: '[\s\-,:;!=\[\]()"`/]+|\.(?!\d)'
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # The same anchors as on GitHub.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

nav:
  - Home: index.md
  - Tutorials:
      - Gate Compositions in CI: tutorials/compositions.md
      - Check a function or a driver: tutorials/function.md
      - Plan a drain: tutorials/drain.md
      - Compare your own policy: tutorials/policy.md
      - Check a server by address: tutorials/address.md
  - Reference:
      - Names: [reference/commands.md, reference/scenario-keys.md]
      - Checking: [checking.md, reference/init.md, projects.md, ci.md, containers.md, python.md]
      - Protocols:
          [crossplane.md, composition.md, prophet.md, prophet-reference.md, real-stores.md, nomad.md, coala.md, coala-reference.md]
      - Simulating:
          [simulator.md, scenarios.md, datacenter.md, control-plane.md, sweeps.md, policies.md, live-prophet.md, calibration.md]
      - The project:
          - Overview: repository/README.md
          - benchmarks.md
          - limits.md
          - repository/CHANGELOG.md
  - Contributing:
      - repository/CONTRIBUTING.md
      - architecture.md
      - writing-a-suite.md
      - extending-the-simulator.md
      - contributing/glossary.md
