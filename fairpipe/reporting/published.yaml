# The two papers' tables and figures, with their printed numbers under this project's names for
# settings and methods. Each list follows its table's `settings`. Each paper reports one run a cell.

subramanian2021.table1:
  title: Subramanian et al., Table 1
  caption: Tweets with balanced classes, by the ratio of stereotyping.
  dataset: tweets
  rule: table
  settings: [stereo-0.5, stereo-0.6, stereo-0.7, stereo-0.8]
  columns: ["0.5", "0.6", "0.7", "0.8"]
  decimals: 2
  baseline: vanilla
  methods:
    vanilla:  {macro_f1: [0.76, 0.76, 0.74, 0.72], fairness: [0.87, 0.79, 0.70, 0.61]}
    inlp:     {macro_f1: [0.75, 0.71, 0.65, 0.62], fairness: [0.88, 0.82, 0.84, 0.84]}
    ldam_iw:  {macro_f1: [0.76, 0.76, 0.75, 0.74], fairness: [0.89, 0.80, 0.73, 0.67]}
    ldam_reg: {macro_f1: [0.75, 0.74, 0.74, 0.73], fairness: [0.92, 0.92, 0.93, 0.93]}
    ldam_adv: {macro_f1: [0.75, 0.74, 0.73, 0.73], fairness: [0.91, 0.91, 0.89, 0.72]}
    adv:      {macro_f1: [0.76, 0.75, 0.75, 0.74], fairness: [0.83, 0.80, 0.78, 0.76]}
  notes:
    - &table_rule As in the paper, each method has its lowest dev gap at INLP's dev macro-F1 or above.
      results.csv and the ranking choose by dev DTO, so their numbers differ.
    - The paper quotes INLP from Ravfogel et al. 2020, whose first number is accuracy.

subramanian2021.table2:
  title: Subramanian et al., Table 2
  caption: Tweets at stereotyping 0.8, by the share of the larger class.
  dataset: tweets
  rule: table
  settings: [imbalance-0.7, imbalance-0.8, imbalance-0.9]
  columns: ["0.7", "0.8", "0.9"]
  decimals: 2
  baseline: vanilla
  methods:
    vanilla:  {macro_f1: [0.83, 0.80, 0.74], fairness: [0.62, 0.64, 0.70]}
    inlp:     {macro_f1: [0.80, 0.77, 0.72], fairness: [0.73, 0.80, 0.79]}
    ldam_cw:  {macro_f1: [0.83, 0.83, 0.79], fairness: [0.60, 0.61, 0.62]}
    ldam_iw:  {macro_f1: [0.82, 0.80, 0.75], fairness: [0.75, 0.76, 0.84]}
    ldam_reg: {macro_f1: [0.80, 0.77, 0.72], fairness: [0.84, 0.84, 0.85]}
    ldam_adv: {macro_f1: [0.80, 0.78, 0.74], fairness: [0.83, 0.85, 0.82]}
  notes:
    - *table_rule
    - The paper tests on a few rows that are skewed like the training rows. We test on all test
      rows, weighted to that skew.

subramanian2021.figure2:
  title: Subramanian et al., Figure 2
  caption: Tweets at their natural skew and at two extreme ones.
  dataset: tweets
  rule: figure
  settings: [original, skew-90, skew-95]
  notes:
    - &figure_rule As in the paper, LDAM_iw has its lowest dev gap and the other points their best dev
      macro-F1. results.csv and the ranking choose by dev DTO, so their numbers differ.

subramanian2021.figure3:
  title: Subramanian et al., Figure 3
  caption: Biographies of surgeons and nurses.
  rule: figure
  settings: [surgeon-nurse]
  notes: [*figure_rule]

wang2021.table1:
  title: Wang et al., Table 1
  caption: Tweets and an encoder that trains, by the ratio of stereotyping.
  dataset: tweets_text
  finetuned: true
  settings: [stereo-0.5, stereo-0.6, stereo-0.7, stereo-0.8]
  columns: ["0.5", "0.6", "0.7", "0.8"]
  decimals: 2
  baseline: finetuned
  methods:
    finetuned:      {accuracy: [0.76, 0.75, 0.74, 0.71], gap_rms: [0.14, 0.23, 0.31, 0.40]}
    inlp_finetuned: {accuracy: [0.75, 0.71, 0.65, 0.62], gap_rms: [0.12, 0.18, 0.16, 0.16]}
    perturb_noise:  {accuracy: [0.75, 0.73, 0.72, 0.71], gap_rms: [0.14, 0.17, 0.26, 0.37]}
    perturb_word:   {accuracy: [0.75, 0.72, 0.72, 0.73], gap_rms: [0.09, 0.11, 0.10, 0.09]}
  extra_rows: {finetuned_frozen: ""}
  notes:
    - "The paper's “Original” stands beside our fine-tuned model, here and in every claim and effect,
      so that no effect owes anything to fine-tuning itself. Theirs was probably a frozen encoder:
      its eight numbers are within 0.01 of Ravfogel et al.'s frozen DeepMoji."
    - Our dev rows prefer a run that keeps the fine-tuned model's accuracy. The paper's INLP gives up
      as much as 0.09, and so closes more of the gap than ours.
    - In the authors' released configurations, the perturbation at stereotyping 0.5 is added to the
      sentence vector and reads the test rows' groups. Ours never reads them.

wang2021.table2:
  title: Wang et al., Table 2
  caption: Professions from static vectors (FastText in the paper) and a contextual encoder (BERT).
  settings: [professions-static, professions]
  columns: [static, contextual]
  decimals: 3
  baseline: vanilla
  methods:
    vanilla:          {accuracy: [0.781, 0.809], gap_rms: [0.184, 0.184]}
    inlp:             {accuracy: [0.730, 0.752], gap_rms: [0.089, 0.095]}
    perturb_sentence: {accuracy: [0.801, 0.778], gap_rms: [0.082, 0.092]}
  extra_rows: {finetuned: vanilla, inlp_finetuned: inlp, perturb_word: perturb_sentence}
  extra_suffix: ", BiRNN"
  notes:
    - The paper's text describes a BiRNN with perturbed words, and its released code is a linear model
      over one fixed vector. The claims and effects set the published rows beside the linear model.

wang2021.table3:
  title: Wang et al., Table 3
  caption: Where the perturbation is added.
  dataset: tweets_text
  finetuned: true
  settings: [stereo-0.5, stereo-0.6, stereo-0.7, stereo-0.8]
  columns: ["0.5", "0.6", "0.7", "0.8"]
  decimals: 2
  baseline: finetuned
  methods:
    finetuned:        {accuracy: [0.75, 0.75, 0.74, 0.71], gap_rms: [0.14, 0.23, 0.31, 0.40]}
    perturb_sentence_finetuned:
                      {accuracy: [0.75, 0.72, 0.72, 0.72], gap_rms: [0.09, 0.14, 0.19, 0.21]}
    perturb_word:     {accuracy: [0.73, 0.72, 0.72, 0.73], gap_rms: [0.09, 0.11, 0.10, 0.09]}
  notes:
    - The paper states an ε of 0.7, but its word row repeats Table 1, whose ε is 1.4 or 1.5. Dev
      chose ours.

wang2021.table4:
  title: Wang et al., Table 4
  caption: The entropy objective against the word perturbation's cross-entropy.
  dataset: tweets_text
  finetuned: true
  settings: [stereo-0.5, stereo-0.6, stereo-0.7, stereo-0.8]
  columns: ["0.5", "0.6", "0.7", "0.8"]
  decimals: 2
  baseline: finetuned
  methods:
    finetuned:       {accuracy: [0.75, 0.75, 0.74, 0.71], gap_rms: [0.14, 0.23, 0.31, 0.40]}
    perturb_entropy: {accuracy: [0.74, 0.71, 0.70, 0.72], gap_rms: [0.13, 0.15, 0.17, 0.17]}
    perturb_word:    {accuracy: [0.75, 0.72, 0.72, 0.73], gap_rms: [0.09, 0.11, 0.10, 0.09]}
  notes:
    - In the authors' released configurations, the perturbation at stereotyping 0.5 is added to the
      sentence vector and reads the test rows' groups. Ours never reads them.
    - The paper says that the group head is fixed, but its cross-entropy row repeats Table 1, where
      it learns. Ours learns with cross-entropy, and is fixed with entropy.

wang2021.table5:
  title: Wang et al., Table 5
  caption: Relative improvement (RIM), the relative gain in accuracy plus the relative fall in the gap.
  dataset: tweets_text
  finetuned: true
  settings: [stereo-0.5, stereo-0.6, stereo-0.7, stereo-0.8]
  columns: ["0.5", "0.6", "0.7", "0.8"]
  decimals: 3
  baseline: finetuned
  methods:
    inlp_finetuned: {rim: [0.143, 0.164, 0.362, 0.473]}
    perturb_word:   {rim: [0.357, 0.482, 0.650, 0.814]}
  notes:
    - RIM means little where the fine-tuned model's gap may be zero.
    - The paper's own Table 1 gives 0.130 for its 0.143, 0.344 for 0.357 and 0.803 for 0.814.

wang2021.figure3:
  title: Wang et al., Figure 3
  caption: A frozen encoder against one that trains, each measured from its own baseline.
  dataset: tweets_text
  finetuned: true
  settings: [stereo-0.6]

wang2021.figure4:
  title: Wang et al., Figure 4
  caption: A static group head against one that keeps learning.
  dataset: tweets_text
  finetuned: true
  settings: [stereo-0.8]

wang2021.figure5:
  title: Wang et al., Figure 5
  caption: The size of the perturbation. On its plateau the paper removes 0.275 to 0.325 of the gap.
  dataset: tweets_text
  finetuned: true
  settings: [stereo-0.8]

wang2021.figure6:
  title: Wang et al., Figure 6
  caption: t-SNE of one class's sentence vectors in the first repeat, counted on a grid. A projection
    can only suggest; the probes below measure.
  dataset: tweets_text
  finetuned: true
  settings: [stereo-0.8]

wang2021.text:
  title: Wang et al., text
  dataset: tweets_text
  finetuned: true
  settings: [stereo-0.8]
