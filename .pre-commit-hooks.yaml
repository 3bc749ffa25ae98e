- id: gate-lint
  name: gate lint
  description: Validate capability-gate policies.
  entry: gate lint
  language: python
  files: (^|/|\.)gate\.ya?ml$
