# The default hook. It checks every file, because an edit to a helper can break a caller that did not change.
- id: jaxstatic-lint
  name: jaxstatic-lint
  description: Find JAX tracing errors in the whole project.
  entry: jaxstatic-lint check
  language: python
  types_or: [python, jupyter]
  pass_filenames: false
  require_serial: true

- id: jaxstatic-lint-changed
  name: jaxstatic-lint (changed files)
  description: Find JAX tracing errors in the staged files only.
  entry: jaxstatic-lint check
  language: python
  types_or: [python, jupyter]
  require_serial: true
