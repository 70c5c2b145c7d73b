site_name: wholestream
site_description: Middleware that keeps a streamed LLM reply whole on the client's side.

nav:
  - Start:
      - Quick start: index.md
      - Find your symptom: symptoms.md
  - Guides:
      - Finish a reply: resume.md
      - Survive an outage: outages.md
      - Read a reply: deltas.md
      - Tool calls that come as text: leaks.md
      - Roll it out to a fleet: production.md
      - Test your app: testing.md
      - Recipes: recipes.md
  - Reference:
      - Options: options.md
      - Endings and errors: errors.md
      - SDKs and frameworks: sdks.md
      - Promises and limits: promises.md
      - Repairs: repairs.md
      - Commands: commands.md
      - API: api.md
      - Benchmarks: benchmarks.md
      - How it works: internals.md
      - Fixes for rare faults: fixes.md

theme:
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
  - tables
  - toc: { permalink: true }
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets: { base_path: [docs/recipes, .], check_paths: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
            separate_signature: true
            show_signature_annotations: true
            filters: ["!^_"]
