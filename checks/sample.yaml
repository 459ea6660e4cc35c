seeds:
- 0
- 1
- 2
checks:
- dataset: tweets
  setting: stereo_80
  method: vanilla
  config: {}
- dataset: tweets
  setting: stereo_80
  method: iw
  config:
    beta: 0.9992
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
    beta: 0.9992
- dataset: tweets
  setting: stereo_80
  method: ldam_reg
  config:
    scale: 1
    rho: 30
- dataset: tweets
  setting: stereo_80
  method: ldam_adv
  config:
    scale: 1
    lam: 0.1
- dataset: tweets
  setting: stereo_80
  method: inlp
  config:
    directions: 40
    rounds: 100
- dataset: tweets
  setting: stereo_80
  method: balanced
  config: {}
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
    beta: 0.9992
- dataset: surgeon_nurse
  setting: surgeon_nurse
  method: ldam_reg
  config:
    scale: 1
    rho: 30
- dataset: surgeon_nurse
  setting: surgeon_nurse
  method: auto
  config:
    tau: 1
    dropout: 0.3
- dataset: surgeon_nurse
  setting: surgeon_nurse
  method: cw
  config:
    beta: 0.9992
- dataset: surgeon_nurse
  setting: surgeon_nurse
  method: focal
  config:
    beta: 0.9992
- dataset: tweets_text
  setting: stereo_80
  method: finetuned
  config: {}
- dataset: tweets_text
  setting: stereo_80
  method: perturb_word
  config:
    epsilon: 0.5
