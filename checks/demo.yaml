seeds:
- 0
- 1
- 2
- 3
- 4
checks:
- dataset: tweets
  setting: stereo_80
  method: vanilla
  config: {}
- dataset: tweets
  setting: stereo_80
  method: iw
  config:
    beta: 0.99
- dataset: tweets
  setting: stereo_80
  method: ldam
  config:
    scale: 10
- dataset: tweets
  setting: stereo_80
  method: ldam_iw
  config:
    scale: 10
    beta: 0.99
- dataset: tweets
  setting: stereo_80
  method: ldam_reg
  config:
    scale: 1
    rho: 10
- dataset: tweets
  setting: stereo_80
  method: ldam_adv
  config:
    scale: 1
    lam: 1
- dataset: tweets
  setting: stereo_80
  method: adv
  config:
    lam: 1
    adversary_width: 32
- dataset: tweets
  setting: stereo_80
  method: inlp
  config:
    directions: 5
    rounds: 40
- dataset: tweets
  setting: stereo_80
  method: balanced
  config: {}
- dataset: tweets
  setting: stereo_80
  method: group_dro
  config:
    step: 0.01
- dataset: tweets
  setting: stereo_80
  method: dfr
  config:
    c: 0.1
- dataset: tweets
  setting: stereo_80
  method: leace
  config: {}
- dataset: tweets
  setting: stereo_80
  method: logit_adjust
  config:
    tau: 1
- dataset: tweets
  setting: stereo_80
  method: postprocess
  config:
    strength: 1
- dataset: tweets
  setting: stereo_80
  method: auto
  config:
    tau: 1
    dropout: 0.3
- dataset: tweets
  setting: imbalance_80
  method: vanilla
  config: {}
- dataset: tweets
  setting: imbalance_80
  method: cw
  config:
    beta: 0.99
- dataset: tweets
  setting: imbalance_80
  method: focal
  config:
    beta: 0.99
- dataset: tweets
  setting: imbalance_80
  method: ldam
  config:
    scale: 10
- dataset: tweets
  setting: imbalance_80
  method: ldam_cw
  config:
    scale: 10
    beta: 0.99
- dataset: tweets
  setting: imbalance_80
  method: auto
  config:
    tau: 1
    dropout: 0.3
- dataset: surgeon_nurse
  setting: surgeon_nurse
  method: vanilla
  config: {}
- dataset: surgeon_nurse
  setting: surgeon_nurse
  method: iw
  config:
    beta: 0.99
- dataset: surgeon_nurse
  setting: surgeon_nurse
  method: ldam_reg
  config:
    scale: 1
    rho: 10
- dataset: professions
  setting: professions
  method: vanilla
  config: {}
- dataset: professions
  setting: professions
  method: inlp
  config:
    directions: 5
    rounds: 40
- dataset: professions
  setting: professions
  method: perturb_sentence
  config:
    epsilon: 0.1
- dataset: tweets_text
  setting: stereo_80
  method: finetuned
  config: {}
- dataset: tweets_text
  setting: stereo_80
  method: perturb_word
  config:
    epsilon: 1
- dataset: tweets_text
  setting: stereo_80
  method: perturb_sentence
  config:
    epsilon: 1
- dataset: tweets_text
  setting: stereo_80
  method: perturb_entropy
  config:
    epsilon: 1
- dataset: tweets_text
  setting: stereo_80
  method: perturb_noise
  config:
    epsilon: 1
