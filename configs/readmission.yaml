title: Readmission within 30 days
description: Invented data on 420 patients. A response of two categories gets a logistic model.
data: {path: readmission.csv, id: Patient}
formula: Readmitted ~ Age + Stay + Diabetes + FollowUp
variables:
  Age: {unit: years}
  Stay: {label: Length of stay, unit: days}
  FollowUp: {label: Follow-up, levels: [none, phone call, home visit]}
predict:
  - {Age: 75, Stay: 5, Diabetes: "yes", FollowUp: none}
  - {Age: 75, Stay: 5, Diabetes: "yes", FollowUp: home visit}
