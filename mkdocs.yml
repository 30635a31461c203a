# `make docs` builds this into site/. The home page, the menu and the API pages come from docs/_site/hooks.py.
site_name: fewlabel
strict: true
hooks: [docs/_site/hooks.py]
exclude_docs: |
  _site/*.py
  __pycache__/
extra_css: [_site/site.css]
extra:
  polyfills: [_site/iframe-worker.js]

theme:
  name: material
  font: false  # web fonts would come from the network
  features: [content.code.copy, navigation.footer, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

plugins:
  - offline  # links and search work without a server
  - search:
      separator: '[\s\-.,()=]+'

markdown_extensions:
  - attr_list
  - def_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
