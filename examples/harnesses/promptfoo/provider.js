const ANSWERS = {
  old: { "2 + 3": "5", "7 - 3": "10", "2 * 3": "5", "9 / 3": "3" },
  new: { "2 + 3": "5", "7 - 3": "4", "2 * 3": "6", "9 / 3": "6" },
};

module.exports = class {
  id = () => "scripted";

  async callApi(prompt) {
    const output = ANSWERS[process.env.RELEASE][prompt];
    return output ? { output } : { error: "the model did not answer" };
  }
};
