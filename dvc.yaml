# A stage's name has the profile in it, so that dvc.lock keeps each profile's entries.
#
# DVC deletes a stage's outputs before it runs. So the records in reports/<profile>/records are no
# stage's output: a repeat is copied there when it ends, and only then do stale ones go.

stages:
  own:
    foreach: ${own}
    do:
      desc: Notice a change in a table of your own, or in its vectors or local encoder.
      cmd: python -m stages track ${key}
      deps: ["${item.corpus.file}"]
      always_changed: true  # `deps` cannot name the other keys, which may be absent
      outs: ["data/own/${key}.json"]

  train:
    desc: Every repeat of the profile. Each searches every grid on every setting.
    matrix: &once {profile: ["${profile}"]}
    cmd: python -m stages train
    params: [preset, only, own, settings, datasets, "profiles.${profile}", "presets.${preset}"]
    deps:
      - data/own
      - fairpipe/corpora
      - fairpipe/data
      - fairpipe/downloads
      - fairpipe/encoders
      - fairpipe/evaluation
      - fairpipe/experiment
      - fairpipe/fitting
      - fairpipe/methods
      - fairpipe/records.py
      - fairpipe/reporting/selection.py
      - fairpipe/search
      - fairpipe/tables
      - fairpipe/training
    outs: ["data/${profile}/runs"]

  page:
    desc: The front page with its tables and figures, and the searched methods' scores.
    matrix: *once
    cmd: python -m stages page
    deps: ["data/${profile}/runs", fairpipe]
    outs:
      - data/${profile}/scores.json
      - reports/${profile}/README.md: {cache: false}
      - reports/${profile}/index.html: {cache: false}
      - reports/${profile}/claims.csv: {cache: false}
      - reports/${profile}/effects.csv: {cache: false}
      - reports/${profile}/figures: {cache: false}
      - reports/${profile}/tables: {cache: false}

  results:
    desc: Train the one model under `loss`, and add it to the scores.
    matrix: *once
    cmd: python -m stages results
    params: [loss, report]
    deps: ["data/${profile}/runs", "data/${profile}/scores.json", fairpipe]
    outs:
      - data/${profile}/configured
      - reports/${profile}/results.csv: {cache: false}
    metrics:
      - reports/${profile}/metrics.json: {cache: false}
    plots:
      - reports/${profile}/frontiers.csv:
          {cache: false, template: stages/plots/frontiers.json, x: macro_f1, y: fairness}
      - reports/${profile}/learning_curves.csv:
          {cache: false, template: stages/plots/learning_curves.json, x: epoch, y: dev_macro_f1}
