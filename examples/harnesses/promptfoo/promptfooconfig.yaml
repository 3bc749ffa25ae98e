# promptfoo eval --repeat 2 -o old.json. The provider is scripted, and RELEASE chooses its answers.
prompts: ["{{question}}"]
providers: [file://provider.js]
defaultTest:
  assert: [{type: equals, value: "{{answer}}"}]
tests:
  - {description: adds, vars: {question: 2 + 3, answer: "5"}}
  - {description: subtracts, vars: {question: 7 - 3, answer: "4"}}
  - {description: multiplies, vars: {question: 2 * 3, answer: "6"}}
  - {description: divides, vars: {question: 9 / 3, answer: "3"}}
  - {description: squares, vars: {question: 3 ** 2, answer: "9"}}
