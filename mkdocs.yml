site_name: wholestream
site_description: Middleware that keeps a streamed LLM reply whole on the client's side.

nav:
  - Quick start: index.md
  - Find your symptom: symptoms.md
  - Promises: promises.md
  - Repairs: repairs.md
  - Endings and errors: errors.md
  - Opt-in fixes: fixes.md
  - Tool calls that come as text: leaks.md
  - SDKs and frameworks: sdks.md
  - Delta iterators: deltas.md
  - Tool calls and history: replies.md
  - Finish any reply: resume.md
  - Run it in production: production.md
  - Options and limits: options.md
  - What no client can do: limits.md
  - Recipes: recipes.md
  - Testing your app: testing.md
  - Commands: commands.md
  - API: api.md
  - Benchmarks: benchmarks.md
  - How it works: internals.md
  - Contributing: contributing.md

theme:
  font: false
  features: [content.code.copy, navigation.footer]

markdown_extensions:
  - tables
  - toc: { permalink: true }
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets: { base_path: [docs/recipes], check_paths: true }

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
