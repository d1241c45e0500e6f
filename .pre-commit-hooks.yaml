- id: pmmlfi-audit
  name: pmmlfi audit
  description: Check PMML files and the feature importances that they state.
  entry: pmmlfi audit
  language: python
  files: (?i)\.pmml(\.gz)?$
  # The command spreads many files over the cores by itself.
  require_serial: true
