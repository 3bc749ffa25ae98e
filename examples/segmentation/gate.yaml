version: 1
labels: [road, car, pole]
input: {group: image, count: count}
evidence: significant
overall:
  mean_iou: {min: 0.7, max_drop: 0.02}
each_class:
  iou: {min: 0.5, max_drop: 0.05}
