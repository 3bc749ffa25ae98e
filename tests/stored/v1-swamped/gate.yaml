version: 1
labels: [common, rare]
