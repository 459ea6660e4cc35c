# The recorded runs that `make check` trains again: profile -> dataset.setting -> method -> the keys
# that single one run out of its grid. Their expected scores are in the records.
# Another processor's rounding moves some runs beyond the tolerance, so list none of those: a run
# whose two best epochs nearly tie on dev, or most points of `auto`'s frontier.
demo:
  tweets.stereo_80:
    vanilla: {}
    iw: {}
    ldam: {scale: 10}
    ldam_iw: {scale: 10}
    ldam_reg: {scale: 1, rho: 10}
    ldam_adv: {scale: 1, lam: 0.3}
    adv: {lam: 1}
    inlp: {directions: 8}
    balanced: {}
    dfr: {c: 1, balance_classes: false}
    leace: {}
    logit_adjust: {tau: 1}
    postprocess: {strength: 1}
    auto_logit: {tau: 1, dropout: 0.3}
  tweets.skew_90:
    cw: {}
    focal: {}
    ldam_cw: {scale: 10}
    group_dro: {step: 0.1}
  tweets.imbalance_70:
    auto: {point: 32}  # where dev is balanced, even its plain model has no gap
  surgeon_nurse.surgeon_nurse:
    ldam_reg: {scale: 1, rho: 10}
  professions.professions:
    inlp: {directions: 12}
    perturb_sentence: {epsilon: 0.3}
  tweets_text.stereo_80:
    finetuned: {}
    perturb_word: {epsilon: 1}
    perturb_sentence_finetuned: {epsilon: 1}
    perturb_entropy: {epsilon: 1}
    perturb_noise: {epsilon: 1}
sample:
  tweets.stereo_80:
    vanilla: {}
    ldam_iw: {scale: 10}
    ldam_reg: {scale: 1, rho: 30}
    inlp: {directions: 20}
  tweets_text.stereo_80:
    vanilla: {}
    ldam_reg: {scale: 1, rho: 10}
    perturb_sentence: {epsilon: 1}
    finetuned: {}
    perturb_word: {epsilon: 0.375}
  adult.adult:
    ldam_iw: {scale: 10}
    inlp: {directions: 3}
