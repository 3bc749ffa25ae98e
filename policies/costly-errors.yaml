# For when errors are not alike, and the model may hand a case to a person.
version: 1
labels: [legitimate, abuse, fraud]
abstain: [review]               # a miss for recall, but no class's false positive
average_without: [legitimate]   # the background class would swamp the averages

costs:
  default: 1
  matrix:
    abuse: 10                               # any missed abuse
    fraud: {legitimate: 100, abuse: 5, review: 2}

overall:
  mean_cost: {max: 0.5, max_relative_rise: 0.05}
  micro_f1: {min: 0.75}
  coverage: {min: 0.95}

confusions:
  - {truth: fraud, prediction: legitimate, rate: {max: 0.02}}
