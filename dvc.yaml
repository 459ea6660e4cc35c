# validate -> prepare -> split -> sweep, finetune -> section, summary -> results
#                              -> configured ---------------------------^
#
# `validate` resolves params.yaml (profile, preset, `like`, defaults) into one small file for each
# stage, and a stage runs again when its file changes.
# Every stage's name has the profile in it, so that dvc.lock keeps each profile's entries.

stages:
  validate:
    desc: Refuse bad params before any work, and say what lies ahead.
    matrix: &once {profile: ["${profile}"]}
    cmd: python -m stages.validate
    deps: [params.yaml, fairpipe]
    outs: ["data/${profile}/params"]

  prepare:
    desc: Download a corpus, filter it to rows with a label and a group, and encode every row.
    matrix: &each_dataset {profile: ["${profile}"], dataset: "${datasets}"}
    cmd: python -m stages.prepare ${item.dataset}
    deps:
      - data/${profile}/params/${item.dataset}/prepare.json
      - fairpipe/corpora
      - fairpipe/data
      - fairpipe/encoders
      - fairpipe/experiment/prepare.py
    outs:
      - data/${profile}/downloads/${item.dataset}.json
      - data/${profile}/corpus/${item.dataset}
      - data/${profile}/features/${item.dataset}

  split:
    desc: Draw each setting's train, dev and test rows.
    matrix: *each_dataset
    cmd: python -m stages.split ${item.dataset}
    deps:
      - data/${profile}/params/${item.dataset}/split.json
      - data/${profile}/corpus/${item.dataset}
      - fairpipe/data
      - fairpipe/experiment/prepare.py
    outs: ["data/${profile}/splits/${item.dataset}.npz"]

  sweep:
    desc: The hyperparameter search. Train every grid, choose on dev, and repeat the choices.
    matrix: *each_dataset
    cmd: python -m stages.sweep ${item.dataset}
    deps:
      - data/${profile}/params/${item.dataset}/sweep.json
      - data/${profile}/corpus/${item.dataset}
      - data/${profile}/splits/${item.dataset}.npz
      - data/${profile}/features/${item.dataset}
      - fairpipe/methods
      - fairpipe/training
      - fairpipe/search
      - fairpipe/evaluation
      - fairpipe/experiment
    outs: ["data/${profile}/runs/${item.dataset}/sweep"]

  finetune:
    desc: Wang et al.'s token-level runs, in which the encoder trains.
    matrix: {profile: ["${profile}"], dataset: "${finetuned}"}
    cmd: python -m stages.finetune ${item.dataset}
    deps:
      - data/${profile}/params/${item.dataset}/finetune.json
      - data/${profile}/corpus/${item.dataset}
      - data/${profile}/splits/${item.dataset}.npz
      - fairpipe/encoders
      - fairpipe/methods
      - fairpipe/training
      - fairpipe/search
      - fairpipe/evaluation
      - fairpipe/experiment
    outs: ["data/${profile}/runs/${item.dataset}/finetune"]

  extra:
    desc: The profile's `extra_datasets`, each from its download to its runs.
    matrix: *once
    cmd: python -m stages.extra
    deps: ["data/${profile}/params/extra.json", fairpipe]
    outs: ["data/${profile}/extra"]

  own:
    foreach: ${own}
    do:
      desc: A corpus of your own, from its file to its runs.
      cmd: python -m stages.own ${key}
      deps: ["data/${profile}/params/${key}", "${item.corpus.file}", fairpipe]
      outs:
        - data/${profile}/downloads/${key}.json
        - data/${profile}/corpus/${key}
        - data/${profile}/splits/${key}.npz
        - data/${profile}/features/${key}
        - data/${profile}/runs/${key}

  configured:
    desc: Train the one model under `loss`.
    matrix: *once
    cmd: python -m stages.configured
    deps:
      - data/${profile}/params/configured.json
      - data/${profile}/corpus
      - data/${profile}/splits
      - data/${profile}/features
      - fairpipe
    params: [loss, "profiles.${profile}.seeds", "profiles.${profile}.training"]
    outs: ["data/${profile}/configured"]

  # Git holds the reports. So that a fresh clone makes them too, each stage below also has an output
  # under data/, which git lacks.
  section:
    foreach:  # one for each paper and corpus, so that a dead host blocks only its own tables
      ${profile}-subramanian_tweets: {name: subramanian_tweets, datasets: [tweets]}
      ${profile}-subramanian_bios: {name: subramanian_bios, datasets: [surgeon_nurse]}
      ${profile}-wang_tweets: {name: wang_tweets, datasets: [tweets_text]}
      ${profile}-wang_bios: {name: wang_bios, datasets: [professions, professions_static]}
    do:
      desc: One paper's tables and figures for one corpus.
      cmd: python -m stages.section ${item.name}
      deps:
        - data/${profile}/runs/${item.datasets[0]}
        - data/${profile}/runs/${item.datasets[-1]}
        - fairpipe/evaluation
        - fairpipe/reporting
        - fairpipe/experiment/report.py
      params: [preset, finetuned]
      outs:
        - reports/${profile}/${item.name}: {cache: false}
        - data/${profile}/reported/${item.name}

  summary:
    desc: The pages, the ranking, the verdicts on the papers' claims, and the searched methods' scores.
    matrix: *once
    cmd: python -m stages.summary
    deps:
      - data/${profile}/params/summary.json
      - data/${profile}/runs
      - data/${profile}/extra
      - data/${profile}/configured/compared.json  # changes only if `report.compare` has `configured`
      - fairpipe/evaluation
      - fairpipe/reporting
      - fairpipe/experiment/report.py
    outs:
      - reports/${profile}/index.html: {cache: false}
      - reports/${profile}/README.md: {cache: false}
      - reports/${profile}/summary: {cache: false}
      - reports/${profile}/claims.csv: {cache: false}
      - data/${profile}/scores

  results:
    desc: Score the configured model, and add it to the others' scores.
    matrix: *once
    cmd: python -m stages.results
    deps:
      - data/${profile}/scores
      - data/${profile}/runs
      - data/${profile}/configured
      - fairpipe
    outs:
      - reports/${profile}/results.csv: {cache: false}
      - data/${profile}/reported/results
    metrics:
      - reports/${profile}/metrics.json: {cache: false}
    plots:
      - reports/${profile}/frontiers.csv:
          {cache: false, template: stages/plots/frontiers.json, x: macro_f1, y: fairness}
      - reports/${profile}/learning_curves.csv:
          {cache: false, template: stages/plots/learning_curves.json, x: epoch, y: dev_macro_f1}
