# Subramanian et al.'s Figure 3 with their encoder, on the sample's biographies:
#   fairpipe reproduce --params examples/bert_base.yaml --out bert-base
profile: sample
datasets: [surgeon_nurse]
configured: [surgeon_nurse]
finetuned: []
profiles:
  sample:
    datasets:
      surgeon_nurse:
        encoder:
          model: google-bert/bert-base-uncased
          revision: 86b5e0934494bd15c9632b12f734a8a67f723594
          pooling: cls
          max_tokens: 512
