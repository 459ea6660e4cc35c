# Every setting of the pipeline; docs/pipeline.md explains each key. Try one with
# `dvc exp run -S loss.rho=0.1`.

profile: demo  # demo, sample or paper, under `profiles` below
preset: corrected  # or as_published, which keeps the papers' quirks
only: []  # run just these datasets, settings or methods, such as [stereo_80, ldam_reg]

# One model of your choice, trained on every setting and reported as `configured`.
loss:
  method: ldam_reg  # docs/methods.md lists them; each takes those of these keys that it has
  scale: 1  # multiplies the logits in the LDAM losses
  rho: 3  # weight of ldam_reg's penalty on differences between the groups
  lam: 1  # weight of the adversary
  beta: 0.9999  # towards 1, rare classes and cells weigh more
  formula: coded

# Your own corpora, such as
#   tickets: {corpus: {file: tickets.csv, text: body, label: queue, group: region}}
own: {}

report:
  compare: []  # methods to get a table and a frontier of their own

# Where the work runs. Changing it retrains nothing.
compute:
  device: auto
  workers: null
  scheduler: null
  cpu_block: 32
  gpu_block: 128
  tf32: true
  mixed_precision: true
  cuda_graphs: true

# How the papers skew the tweets' classes and dialects.
settings:
  stereo_50: {stereotyping: 0.5, size: 1.25, balanced_eval: true}
  stereo_60: {stereotyping: 0.6, size: 1.25, balanced_eval: true}
  stereo_70: {stereotyping: 0.7, size: 1.25, balanced_eval: true}
  stereo_80: {stereotyping: 0.8, size: 1.25, balanced_eval: true}
  imbalance_70: {positive: 0.7, stereotyping: 0.8, size: 1}
  imbalance_80: {positive: 0.8, stereotyping: 0.8, size: 1}
  imbalance_90: {positive: 0.9, stereotyping: 0.8, size: 1}
  original: {positive: 0.69, group_share: 0.18}
  skew_90: {positive: 0.9, stereotyping: 0.9, size: 1}
  skew_95: {positive: 0.95, stereotyping: 0.95, size: 1}

# What the papers' experiments have in common in every profile. The profile is merged over this,
# key by key, and the preset over both. Under a dataset's `grids`, a key such as `stereo` stands
# for every setting that starts so. `&name` marks a word or a list, and `*name` repeats it.
datasets:
  tweets:
    section: subramanian_tweets
    settings: [stereo_50, stereo_60, stereo_70, stereo_80, imbalance_70, imbalance_80,
               imbalance_90, original, skew_90, skew_95]
    sweep:
      grids:
        stereo: {adv: {lam: &adv_weights [0.01, 0.1, 0.3, 1, 2, 3, 5, 10, 100], diversity: 10}}
  surgeon_nurse:
    section: subramanian_bios
    encoder:
      kind: transformer
      model: &bert google-bert/bert-base-uncased
      revision: &bert_commit 86b5e0934494bd15c9632b12f734a8a67f723594
      pooling: cls
      precision: auto
  tweets_text:
    section: wang_tweets
    same_corpus_as: tweets
    settings: [stereo_50, stereo_60, stereo_70, stereo_80]
    sweep:  # on frozen features, only the table in which the two papers meet
      only: []
      grids:
        stereo_80:
          vanilla: {}
          ldam_reg: {}
          adv: {lam: *adv_weights, diversity: 10}
          perturb_sentence: {epsilon: &sentence_shares [0.003, 0.01, 0.03, 0.1, 0.3, 1, 1.65]}
    finetune:
      probes: {stereo_80: happy}
      grids:
        stereo:
          finetuned: {}
          finetuned_frozen: {}
          inlp_finetuned: {directions: [1, 3, 10, 20, 40, 70, 100, 115, 200, 300]}
  professions:
    section: wang_bios
    encoder: {kind: transformer, model: *bert, revision: *bert_commit, pooling: cls, precision: auto}
    training: {hidden: 0}
    sweep:
      skip: &subramanians [cw, iw, focal, ldam, ldam_cw, ldam_iw, ldam_reg, ldam_adv]
      grids:
        professions:
          inlp: {svm_c: 0.01, svm_balanced: false, threshold: 0}
          perturb_sentence: {epsilon: *sentence_shares}
  professions_static:  # the same, on static word vectors
    section: wang_bios
    same_corpus_as: professions
    training: {hidden: 0}
    sweep:
      skip: *subramanians
      grids:
        professions:
          inlp: {svm_c: 0.3, svm_balanced: false, threshold: 0}
          perturb_sentence: {epsilon: *sentence_shares}

profiles:
  # Generated text with a planted bias. No network.
  demo:
    seeds: [0, 1, 2]
    training: {hidden: 32, learning_rate: 0.05, batch_size: 128, epochs: 8, patience: 11}
    grids:
      vanilla: {}
      cw: {beta: 0.99}
      iw: {beta: 0.99}
      focal: {beta: 0.99, gamma: 1}
      ldam: {scale: [1, 10]}
      ldam_cw: {scale: [1, 10], beta: 0.99}
      ldam_iw: {scale: [1, 10], beta: 0.99}
      ldam_reg: {scale: [1, 10], rho: [0.3, 1, 3, 10, 30, 100]}
      ldam_adv: {scale: [1, 10], lam: [0.1, 0.3, 1, 3]}
      inlp: {rounds: 40, directions: [1, 2, 3, 5, 8, 12]}
      balanced: {}
      group_dro: {step: [0.001, 0.01, 0.1]}
      dfr: {c: [0.01, 0.1, 1], balance_classes: [false, true]}
      leace: {}
      logit_adjust: {tau: [0.75, 1, 1.25, 1.5]}
      postprocess: {strength: [0.5, 1, 1.5, 2]}
      auto_logit: {tau: [1, 1.25, 1.5], class_balance: 0.6, dropout: [0, 0.3]}
      auto: {ngrams: false}
    datasets:
      tweets:
        corpus: {kind: generated_tweets}
        encoder: {kind: hashing, width: 64}
        sweep: {grids: {stereo: {adv: {lam: [0.3, 1, 3], adversary_width: 32}}}}
      surgeon_nurse:
        corpus: {kind: generated_biographies, professions: 2}
        encoder: {kind: hashing, width: 64}
        folds: 3
        repeats: 1
      tweets_text:
        corpus: {kind: generated_tweets}
        encoder: {kind: hashing, width: 64}
        sweep: {grids: {stereo_80: {adv: {lam: [0.3, 1, 3], adversary_width: 32}}}}
        finetune:
          encoder: {kind: deepmoji_scratch, word_width: 16, units: 8}
          training: {epochs: 3, batch_size: 200, hidden: 32, protected_epochs: 4,
                     learning_rate: 0.04, encoder_learning_rate: 0.04}
          relative: true
          seeds: [0]
          grids:
            stereo:
              inlp_finetuned: {directions: [1, 2, 3, 4, 5, 10]}
              perturb_word: {epsilon: 0.5}
              perturb_sentence_finetuned: {epsilon: 1}
              perturb_entropy: {epsilon: 1}
              perturb_noise: {epsilon: 1}
            stereo_60:
              perturb_word: {epsilon: &demo_shares [0.03, 0.1, 0.3, 0.5, 1]}
              perturb_word_frozen: {epsilon: *demo_shares}
            stereo_80:
              perturb_word: {epsilon: *demo_shares}
              perturb_word_static: {epsilon: *demo_shares}
              perturb_sentence_finetuned: {epsilon: [0.3, 1]}
              perturb_entropy: {epsilon: [0.3, 1]}
              perturb_control: {}
      professions:
        corpus: {kind: generated_biographies, professions: 28}
        encoder: {kind: hashing, width: 256}
        training: {learning_rate: 0.1}
        repeats: 1
      professions_static:
        corpus: {kind: generated_biographies, professions: 28}
        encoder: {kind: hashing, width: 128}
        training: {learning_rate: 0.1}
        repeats: 1

  # Real tweets at an eighth of the papers' training rows, where this β gives the papers' weights.
  sample:
    seeds: [101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112]
    training: {hidden: 300, learning_rate: 0.002, batch_size: 128, epochs: 6, patience: 11}
    grids:
      vanilla: {}
      cw: {beta: 0.9992}
      iw: {beta: 0.9992}
      focal: {beta: 0.9992, gamma: 1}
      ldam: {scale: &sample_scales [0.01, 0.1, 1, 2, 5, 10, 30]}
      ldam_cw: {scale: *sample_scales, beta: 0.9992}
      ldam_iw: {scale: [0.01, 0.1, 0.3, 0.5, 1, 2, 5, 10, 30], beta: 0.9992}
      ldam_reg: {scale: *sample_scales, rho: [0.0001, 0.3, 1, 3, 10, 30, 100]}
      ldam_adv: {scale: *sample_scales, lam: [0.0001, 0.1, 0.3, 1, 3, 10, 100]}
      inlp: {rounds: 300, directions: [1, 3, 8, 15, 20, 25, 30, 35, 40, 50, 60, 70, 100, 150, 200, 300]}
      balanced: {}
      group_dro: {step: [0.0001, 0.001, 0.01, 0.1, 1]}
      dfr: {c: [0.01, 0.1, 1, 10], balance_classes: [false, true]}
      leace: {}
      logit_adjust: {tau: [0.5, 0.75, 1, 1.25, 1.5]}
      postprocess: {strength: [0.25, 0.5, 0.75, 1, 1.5]}
      auto: {ngrams: false}
    datasets:
      tweets:
        corpus: {kind: sentiment140}
        encoder:
          kind: transformer
          model: &minilm sentence-transformers/all-MiniLM-L6-v2
          revision: &minilm_commit 1110a243fdf4706b3f48f1d95db1a4f5529b4d41
        sweep: {grids: {stereo_80: {auto_ngrams: {}}, skew_90: {auto_ngrams: {}}}}
      surgeon_nurse:
        corpus: {kind: find_surgeon_nurse}
        training: {epochs: 12}
        sweep: {grids: {surgeon_nurse: {auto_ngrams: {}}}}
        folds: 5
      tweets_text:
        corpus: {kind: sentiment140}
        encoder:
          kind: transformer
          model: &tiny_bert google/bert_uncased_L-2_H-128_A-2
          revision: &tiny_bert_commit 30b0a37ccaaa32f332884b96992754e246e48c5f
        finetune:
          encoder: {kind: transformer, model: *tiny_bert, revision: *tiny_bert_commit}
          training: {epochs: 2, evaluations_per_epoch: 3, batch_size: 64, encoder_learning_rate: 0.0003}
          relative: true  # the paper's ε of 0.1, 0.7, 1.5 and 7 are 0.025, 0.175, 0.375 and 1.65
          seeds: [201, 202, 203, 204, 205, 206]  # repeats of their own, so that none takes hours
          grids:
            stereo:
              perturb_word: {epsilon: &shares [0.025, 0.175, 0.375, 1.65]}
              perturb_sentence_finetuned: {epsilon: *shares}
              perturb_entropy: {epsilon: *shares}
              perturb_noise: {epsilon: *shares}
            stereo_60:
              perturb_word_frozen: {epsilon: *shares}
            stereo_80:
              perturb_word_static: {epsilon: *shares}
              perturb_word_long: {method: perturb_word, epsilon: 0.375, epochs: 4}
              perturb_control: {}
      professions:
        corpus: {kind: claq_professions}
        training: {learning_rate: 0.003, epochs: 20}
        folds: 5
      professions_static:
        corpus: {kind: claq_professions}
        encoder: {kind: input_embeddings, model: *minilm, revision: *minilm_commit, pooling: sum}
        training: {learning_rate: 0.003, epochs: 20}
        folds: 5
        finetune:  # the BiRNN of Wang et al.'s text, whose ε was not published
          encoder: {kind: birnn, units: 32, max_tokens: 128,
                    vectors: {kind: input_embeddings, model: *minilm, revision: *minilm_commit}}
          training: {epochs: 2, evaluations_per_epoch: 2, batch_size: 64, learning_rate: 0.003,
                     encoder_learning_rate: 0.003}
          relative: true
          seeds: [107, 108, 109, 110, 111, 112]
          grids:
            professions:
              perturb_word: {epsilon: *shares}
              inlp_finetuned: {directions: &birnn_directions [1, 10, 40, 100, 150, 300]}

      # Beyond the papers.
      davidson:  # offensive language in three classes, by dialect
        corpus: {kind: davidson}
        encoder: {kind: transformer, model: *minilm, revision: *minilm_commit}
        sweep: {skip: &minor [focal, ldam, ldam_cw], grids: {davidson: {auto_ngrams: {}}}}
        repeats: 3
      happy:
        corpus: {kind: happy}
        encoder: {kind: transformer, model: *minilm, revision: *minilm_commit}
        sweep: {skip: *minor, grids: {happy: {auto_ngrams: {}}}}
        repeats: 3
      adult: {corpus: {kind: adult}, sweep: {skip: *minor}, repeats: 3}
      acs_income: {corpus: {kind: acs_income}, sweep: {skip: *minor}, repeats: 3}
      happy_age:  # Wang et al.'s continuous attribute: the groups are quartiles of age
        corpus: {kind: happy_age}
        same_corpus_as: happy
        sweep: {only: []}
        repeats: 3
        finetune:
          encoder: {kind: transformer, model: *tiny_bert, revision: *tiny_bert_commit, max_tokens: 48}
          training: {epochs: 2, evaluations_per_epoch: 3, batch_size: 64, encoder_learning_rate: 0.0003}
          relative: true
          probes: {happy_age: agency}
          grids:
            happy_age:
              perturb_word: {epsilon: &age_shares [0.03, 0.1, 0.3], continuous: true}
              perturb_word_bins: {method: perturb_word, epsilon: *age_shares}
              perturb_control: {}

  # The papers' corpora, encoders and grids. Needs a GPU.
  paper:
    seeds: [0, 1, 2]
    training: {hidden: 300, learning_rate: 0.001, batch_size: 128, epochs: 100, patience: 11}
    grids:
      vanilla: {}
      cw: {beta: 0.9999}
      iw: {beta: 0.9999}
      focal: {beta: 0.9999, gamma: 1}
      ldam:
        scale: &scales
          [0.01, 0.05, 0.1, 0.5, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 13, 15, 17, 20, 23, 25, 28, 30]
      ldam_cw: {scale: *scales, beta: 0.9999}
      ldam_iw: {scale: *scales, beta: 0.9999}
      ldam_reg:
        scale: *scales
        rho: &weights
          [0.0001, 0.01, 0.1, 0.3, 0.5, 0.7, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 15, 20, 25, 30,
           35, 40, 45, 50, 55, 60, 65, 70, 75, 80, 90, 95, 100]
      ldam_adv: {scale: *scales, lam: *weights}
      inlp:
        rounds: 300
        directions: [1, 2, 3, 5, 8, 12, 16, 20, 30, 40, 50, 60, 70, 80, 90, 100, 115, 130, 150,
                     175, 200, 225, 250, 275, 300]
      balanced: {}
      group_dro: {step: [0.001, 0.01, 0.1]}
      dfr: {c: [0.01, 0.1, 1], balance_classes: [false, true]}
      leace: {}
      logit_adjust: {tau: [0.75, 1, 1.25, 1.5]}
      postprocess: {strength: [0.5, 1, 1.5, 2]}
      auto_logit: {tau: [1, 1.25, 1.5], class_balance: 0.6, dropout: [0, 0.3]}
      auto: {ngrams: false}
    datasets:
      tweets:
        corpus: {kind: moji_features}
        encoder: {kind: given, name: DeepMoji}
        sweep:
          grids:
            stereo:  # Subramanian et al.'s Table 1 has narrower grids
              ldam: {scale: &table1_scales [0.5, 1, 3, 5, 10, 15, 20, 25, 30]}
              ldam_cw: {scale: *table1_scales}
              ldam_iw: {scale: *table1_scales}
              ldam_reg:
                scale: *table1_scales
                rho: &table1_weights
                  [0.01, 0.1, 0.5, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 20, 30, 50, 70, 90, 100]
              ldam_adv: {scale: *table1_scales, lam: *table1_weights}
              adv: {diversity: [10, 5012]}
      surgeon_nurse:
        corpus: {kind: bios, source: nullspace, professions: [nurse, surgeon]}
        encoder: {max_tokens: 512}
      tweets_text:
        corpus: {kind: moji_text}
        encoder: {kind: deepmoji, precision: auto}
        sweep: {grids: {stereo_80: {adv: {diversity: [10, 5012]}}}}
        finetune:  # the default `training` is Wang et al.'s
          encoder: {kind: deepmoji}
          grids:
            stereo:
              perturb_word: {epsilon: &lengths [0.1, 0.3, 0.7, 1.5, 3, 5, 7]}
              perturb_sentence_finetuned: {epsilon: *lengths}
              perturb_entropy: {epsilon: *lengths}
              perturb_noise: {epsilon: *lengths}
              perturb_control: {}
            stereo_60:
              perturb_word_frozen: {epsilon: *lengths}
            stereo_80:
              perturb_word_static: {epsilon: *lengths}
              perturb_word_long: {method: perturb_word, epsilon: 1.5, epochs: 4}
      professions:
        corpus: {kind: bios, source: nullspace}
        encoder: {max_tokens: 512}
        finetune:
          encoder: {kind: birnn, vectors: {kind: transformer, model: *bert, revision: *bert_commit}}
          relative: true
          grids:
            professions:
              perturb_word: {epsilon: *shares}
              inlp_finetuned: {directions: *birnn_directions}
      professions_static:
        corpus: {kind: bios, source: nullspace}
        encoder: {kind: fasttext, pooling: sum}
        sweep: {grids: {professions: {inlp: {rounds: 150}}}}
        finetune:
          encoder: {kind: birnn, vectors: {kind: fasttext}}
          relative: true
          grids:
            professions:
              perturb_word: {epsilon: *shares}
              inlp_finetuned: {directions: *birnn_directions}

presets:
  corrected: {}
  as_published:
    training: {restore_best: false}
    grids:
      ldam_reg: {absent_cell: zero}
    datasets:
      tweets:
        sweep:
          grids:
            stereo: {inlp: {learn_on: pool, refit: svm, rounds: 300, directions: 200}}
            stereo_60: {inlp: {directions: 100}}
            stereo_70: {inlp: {directions: 115}}
      tweets_text:
        finetune: {tolerance: 1}  # the lowest gap wins, whatever the accuracy
