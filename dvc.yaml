# Written by `make graph`, from gutenbpe's table of stages.
# `plan` checks params.yaml, and notes each stage's params and the fingerprint of its code in
# data/plan/. So a stage runs again when its data, its params or its own code have changed.
# remote://workspace/ is this folder. `dvc exp run` would commit a plain dependency to git.

stages:
  plan:
    cmd: gutenbpe stage plan
    params:
      - {params.yaml: null}
    deps: [pipeline]
    outs:
      - data/plan: {persist: true}
      - .chat_template.link: {cache: false, persist: true}
      - .base.link: {cache: false, persist: true}

  download:
    cmd: gutenbpe stage download
    deps: [data/plan/download.json, books.jsonl, guesses.yaml]
    outs: [data/raw]

  strip:
    cmd: gutenbpe stage strip
    deps: [data/plan/strip.json, data/raw, books.jsonl, guesses.yaml]
    outs: [data/clean, data/records, data/files/.keep]

  files:
    matrix: {file: '${files}'}
    cmd: gutenbpe stage files "${key}"
    deps: ['data/plan/files.${key}.json', 'remote://workspace/${item.file.path}']
    outs: ['data/files/${key}.json']

  curate:
    cmd: gutenbpe stage curate
    deps: [data/plan/curate.json, data/clean, data/records, books.jsonl]
    outs: [data/curated]

  split:
    cmd: gutenbpe stage split
    deps: [data/plan/split.json, data/clean, data/curated, data/files]
    outs: [data/splits, data/baselines/.keep]

  train:
    cmd: gutenbpe stage train
    deps: [data/plan/train.json, data/splits/train.txt, data/splits/train.index.jsonl, data/splits/train.groups.json,
      .base.link]
    outs: [data/bpe.json, data/training.json]

  encode:
    cmd: gutenbpe stage encode
    deps: [data/plan/encode.json, data/splits, data/bpe.json]
    outs: [data/tokens]

  shards:
    cmd: gutenbpe stage shards
    deps: [data/plan/shards.json, data/bpe.json, data/tokens]
    outs: [data/shards]

  report:
    cmd: gutenbpe stage report
    deps: [data/plan/report.json, data/clean, data/files, data/splits, data/bpe.json, data/training.json,
      data/tokens]
    outs:
      - reports/report.json: {cache: false}
    metrics:
      - reports/metrics.json: {cache: false}

  export:
    cmd: gutenbpe stage export
    deps: [data/plan/export.json, data/bpe.json, reports/report.json, .chat_template.link, .base.link,
      books.jsonl, guesses.yaml, data/raw, data/clean, data/records, data/files, data/curated,
      data/splits, data/baselines, data/training.json, data/tokens, reports/metrics.json]
    outs: [data/export]

  baseline:
    foreach: ${sweep.baselines}
    do:
      cmd: gutenbpe stage baseline "${key}"
      deps: ['data/plan/baseline.${key}.json', 'remote://workspace/${item}', data/splits]
      outs: ['data/baselines/${key}.json']

  sweep:
    cmd: gutenbpe stage sweep
    deps: [data/plan/sweep.json, data/splits, data/baselines, .base.link]
    outs:
      - data/sweep.json
      - data/sweep-details.json
      - reports/sweep.json: {cache: false}
      - reports/plots: {cache: false}

  provenance:
    cmd: gutenbpe stage provenance
    deps: [data/plan/provenance.json, books.jsonl, guesses.yaml, data/raw, data/clean, data/records,
      data/files, data/curated, data/splits, data/baselines, .base.link, data/bpe.json, data/training.json,
      data/tokens, data/shards, reports/metrics.json, reports/report.json, .chat_template.link,
      data/export, data/sweep.json, data/sweep-details.json, reports/sweep.json, reports/plots]
    outs:
      - reports/provenance.json: {cache: false}
      - reports/provenance.intoto.json: {cache: false}

  page:
    cmd: gutenbpe stage page
    deps: [data/plan/page.json, data/bpe.json, data/training.json, data/tokens, data/baselines,
      data/sweep-details.json, data/splits, reports/report.json, reports/sweep.json, reports/provenance.json]
    outs: [reports/index.html]

  probe:
    foreach: ${probe.vocab_sizes}
    do:
      cmd: gutenbpe stage probe "${item}"
      deps: ['data/plan/probe.${item}.json', data/splits, .base.link]
      metrics:
        - reports/probe/${item}.json: {cache: false}

plots:
  - bits_per_byte:
      x: vocab_size
      y:
        reports/plots/sweep.csv: [bigram_bpb_val, trigram_bpb_val]
      y_label: bits per byte
  - bytes_per_token:
      x: vocab_size
      y:
        reports/plots/sweep.csv: [bytes_per_token_train, bytes_per_token_val]
      y_label: bytes
  - tokens_per_word:
      x: vocab_size
      y: {reports/plots/sweep.csv: tokens_per_word_val}
  - shares:
      x: vocab_size
      y:
        reports/plots/sweep.csv: [frequent_token_share, used_id_share_val]
      y_label: share
  - renyi_efficiency:
      x: vocab_size
      y: {reports/plots/sweep.csv: renyi_efficiency_val}
