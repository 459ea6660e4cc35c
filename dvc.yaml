# validate -> download -> filter -> split, encode -> sweep, configured, finetune -> reports
# The one-item `profile` lists put the profile into each stage's name, so that dvc.lock keeps
# every profile's entries.

stages:
  validate:
    matrix: {profile: ["${profile}"]}
    cmd: python -m stages.validate
    deps: [params.yaml, fairpipe/experiment/plan.py, fairpipe/experiment/params.py]
    outs: ["data/${profile}/validated.txt"]

  download:
    matrix: &datasets {profile: ["${profile}"], dataset: "${datasets}"}
    cmd: python -m stages.download ${item.dataset}
    deps: ["data/${profile}/validated.txt", fairpipe/corpora]
    params: ["profiles.${profile}.datasets.${item.dataset}.corpus"]
    outs: ["data/${profile}/downloads/${item.dataset}.json"]

  filter:
    matrix: *datasets
    cmd: python -m stages.filter ${item.dataset}
    deps:
      - data/${profile}/downloads/${item.dataset}.json
      - fairpipe/corpora
      - fairpipe/experiment/prepare.py
    params: ["profiles.${profile}.datasets.${item.dataset}.corpus"]
    outs: ["data/${profile}/corpus/${item.dataset}"]

  split:
    matrix: *datasets
    cmd: python -m stages.split ${item.dataset}
    deps:
      - data/${profile}/corpus/${item.dataset}
      - fairpipe/corpora/resampling.py
      - fairpipe/corpora/splitting.py
      - fairpipe/experiment/prepare.py
    params: ["profiles.${profile}.datasets.${item.dataset}.settings"]
    outs: ["data/${profile}/splits/${item.dataset}.npz"]

  encode:
    matrix: *datasets
    cmd: python -m stages.encode ${item.dataset}
    deps:
      - data/${profile}/corpus/${item.dataset}
      - fairpipe/encoders
      - fairpipe/experiment/prepare.py
    params: ["profiles.${profile}.datasets.${item.dataset}.encoder"]
    outs: ["data/${profile}/features/${item.dataset}"]

  sweep:
    desc: Search the grids, choose on dev, and repeat the choices with the other seeds.
    matrix: *datasets
    cmd: python -m stages.sweep ${item.dataset}
    deps: &head_deps
      - data/${profile}/corpus/${item.dataset}
      - data/${profile}/splits/${item.dataset}.npz
      - data/${profile}/features/${item.dataset}
      - fairpipe/methods
      - fairpipe/training
      - fairpipe/evaluation/metrics.py
      - fairpipe/evaluation/records.py
      - fairpipe/evaluation/selection.py
      - fairpipe/experiment/heads.py
      - fairpipe/experiment/params.py
      - fairpipe/experiment/plan.py
      - fairpipe/experiment/train.py
    params:
      - preset
      - presets.${preset}
      - profiles.${profile}.seeds
      - profiles.${profile}.training
      - profiles.${profile}.grids
      - profiles.${profile}.datasets.${item.dataset}.settings
      - profiles.${profile}.datasets.${item.dataset}.training
      - profiles.${profile}.datasets.${item.dataset}.sweep
    outs: ["data/${profile}/runs/${item.dataset}/sweep"]

  configured:
    desc: Train the one model under `loss`.
    matrix: {profile: ["${profile}"], dataset: "${configured}"}
    cmd: python -m stages.configured ${item.dataset}
    deps: *head_deps
    params:
      - loss
      - preset
      - presets.${preset}
      - profiles.${profile}.seeds
      - profiles.${profile}.training
      - profiles.${profile}.datasets.${item.dataset}.settings
      - profiles.${profile}.datasets.${item.dataset}.training
    outs: ["data/${profile}/runs/${item.dataset}/configured"]

  finetune:
    desc: Wang et al.'s token-level runs.
    matrix: {profile: ["${profile}"], dataset: "${finetuned}"}
    cmd: python -m stages.finetune ${item.dataset}
    deps:
      - data/${profile}/corpus/${item.dataset}
      - data/${profile}/splits/${item.dataset}.npz
      - fairpipe/encoders
      - fairpipe/training
      - fairpipe/methods/linear.py
      - fairpipe/methods/nullspace.py
      - fairpipe/methods/svm.py
      - fairpipe/evaluation/metrics.py
      - fairpipe/evaluation/records.py
      - fairpipe/experiment/params.py
      - fairpipe/experiment/train.py
      - fairpipe/experiment/finetune.py
      - fairpipe/experiment/finetune_inlp.py
      - fairpipe/experiment/finetune_jobs.py
      - fairpipe/experiment/finetune_params.py
      - fairpipe/experiment/finetune_probes.py
    params:
      - preset
      - presets.${preset}
      - profiles.${profile}.seeds
      - profiles.${profile}.datasets.${item.dataset}.settings
      - profiles.${profile}.datasets.${item.dataset}.finetune
    outs: ["data/${profile}/runs/${item.dataset}/finetune"]

  own:
    foreach: ${own}
    do:
      desc: A corpus of your own, from its file to its runs.
      cmd: python -m stages.own ${key}
      deps: ["${item.corpus.file}", "data/${profile}/validated.txt", fairpipe]
      params:
        - own.${key}
        - loss
        - preset
        - presets.${preset}
        - profiles.${profile}.seeds
        - profiles.${profile}.training
        - profiles.${profile}.grids
      outs:
        - data/${profile}/downloads/${key}.json
        - data/${profile}/corpus/${key}
        - data/${profile}/splits/${key}.npz
        - data/${profile}/features/${key}
        - data/${profile}/runs/${key}

  # One stage for each paper and corpus, so that a dead host blocks only the tables that need it.
  subramanian_tweets:
    matrix: {profile: ["${profile}"]}
    cmd: python -m stages.section subramanian_tweets
    deps:
      - data/${profile}/runs/tweets
      - fairpipe/evaluation
      - fairpipe/reporting
      - fairpipe/experiment/report.py
    params: [preset, configured, finetuned]
    outs: [{"reports/${profile}/subramanian_tweets": {cache: false}}]

  subramanian_bios:
    matrix: {profile: ["${profile}"]}
    cmd: python -m stages.section subramanian_bios
    deps:
      - data/${profile}/runs/surgeon_nurse
      - fairpipe/evaluation
      - fairpipe/reporting
      - fairpipe/experiment/report.py
    params: [preset, configured, finetuned]
    outs: [{"reports/${profile}/subramanian_bios": {cache: false}}]

  wang_tweets:
    matrix: {profile: ["${profile}"]}
    cmd: python -m stages.section wang_tweets
    deps:
      - data/${profile}/runs/tweets_text
      - fairpipe/evaluation
      - fairpipe/reporting
      - fairpipe/experiment/report.py
    params: [preset, configured, finetuned]
    outs: [{"reports/${profile}/wang_tweets": {cache: false}}]

  wang_bios:
    matrix: {profile: ["${profile}"]}
    cmd: python -m stages.section wang_bios
    deps:
      - data/${profile}/runs/professions
      - data/${profile}/runs/professions_static
      - fairpipe/evaluation
      - fairpipe/reporting
      - fairpipe/experiment/report.py
    params: [preset, configured, finetuned]
    outs: [{"reports/${profile}/wang_bios": {cache: false}}]

  summary:
    matrix: {profile: ["${profile}"]}
    cmd: python -m stages.summary
    deps:
      - data/${profile}/runs
      - fairpipe/evaluation
      - fairpipe/reporting
      - fairpipe/experiment/report.py
    params: [preset, report, own, datasets, configured, finetuned]
    outs:
      - reports/${profile}/results.csv: {cache: false}
      - reports/${profile}/index.html: {cache: false}
      - reports/${profile}/README.md: {cache: false}
      - reports/${profile}/summary: {cache: false}
    metrics:
      - reports/${profile}/metrics.json: {cache: false}
    plots:
      - reports/${profile}/frontiers.csv:
          {cache: false, template: scatter, x: macro_f1, y: fairness}
