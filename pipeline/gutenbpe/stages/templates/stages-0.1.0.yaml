# Written by `gutenbpe init`. Each stage depends on its data, its params and gutenbpe.lock,
# which names the installed code.

stages:
  download:
    cmd: gutenbpe stage download
    params: [books]
    deps: [books.jsonl, gutenbpe.lock]
    outs: [data/raw]

  strip:
    cmd: gutenbpe stage strip
    params: [books, strip]
    deps: [data/raw, books.jsonl, gutenbpe.lock]
    outs: [data/clean, data/records, data/files/.keep]

  files:  # one for each entry, so that DVC watches its path
    matrix: {file: "${files}"}
    cmd: gutenbpe stage files ${key}
    params: [files]
    deps: ["${item.file.path}", gutenbpe.lock]
    outs: ["data/files/${key}.json"]

  split:
    cmd: gutenbpe stage split
    params: [split, files]
    deps: [data/clean, data/files, gutenbpe.lock]
    outs: [data/splits, data/baselines/.keep]

  train:
    cmd: gutenbpe stage train
    params: [train]
    deps: [data/splits/train.txt, data/splits/train.index.jsonl, gutenbpe.lock]
    outs: [data/bpe.json, data/training.json]

  encode:
    cmd: gutenbpe stage encode
    deps: [data/splits, data/bpe.json, gutenbpe.lock]
    outs: [data/tokens]

  export:
    cmd: gutenbpe stage export
    params: [export]
    deps: [data/bpe.json, gutenbpe.lock]
    outs: [data/export]

  report:
    cmd: gutenbpe stage report
    params: [ngram]
    deps: [data/clean, data/files, data/splits, data/bpe.json, data/training.json, data/tokens,
           gutenbpe.lock]
    metrics: [reports/metrics.json: {cache: false}]
    outs: [reports/report.json: {cache: false}]

  baseline:
    foreach: ${sweep.baselines}
    do:
      cmd: gutenbpe stage baseline "${key}"
      params: [ngram]
      deps: ["${item}", data/splits, gutenbpe.lock]
      outs: ["data/baselines/${key}.json"]

  sweep:
    cmd: gutenbpe stage sweep
    params: [sweep, ngram, train.pattern, train.special_tokens, train.min_frequency, train.tie_break]
    deps: [data/splits, data/baselines, gutenbpe.lock]
    outs: [data/sweep.json, reports/sweep.json: {cache: false}, reports/plots: {cache: false}]

  provenance:
    cmd: gutenbpe stage provenance
    params: [params.yaml: null]  # all of it, so that no stray key goes unnoticed
    deps: [books.jsonl, data/raw, data/clean, data/records, data/files, data/splits, data/bpe.json,
           data/training.json, data/tokens, data/export, data/baselines, data/sweep.json,
           reports/metrics.json, reports/report.json, reports/sweep.json, reports/plots,
           gutenbpe.lock]
    outs: [reports/provenance.json: {cache: false}, reports/provenance.intoto.json: {cache: false}]

  page:
    cmd: gutenbpe stage page
    deps: [data/splits, data/bpe.json, data/training.json, data/tokens, data/sweep.json,
           reports/report.json, reports/sweep.json, reports/provenance.json, gutenbpe.lock]
    outs: [reports/index.html]

  probe:  # opt-in, and the one output that differs between machines
    foreach: ${probe.vocab_sizes}
    do:
      cmd: gutenbpe stage probe "${item}"
      params: [probe.train_bytes, probe.seeds,
               train.pattern, train.special_tokens, train.min_frequency, train.tie_break]
      deps: [data/splits, gutenbpe.lock]
      metrics: ["reports/probe/${item}.json": {cache: false}]

plots:
  - bits_per_byte: {x: vocab_size, y: {reports/plots/sweep.csv: [bigram_bpb_val, trigram_bpb_val]}, y_label: bits per byte}
  - bytes_per_token: {x: vocab_size, y: {reports/plots/sweep.csv: [bytes_per_token_train, bytes_per_token_val]}, y_label: bytes}
  - tokens_per_word: {x: vocab_size, y: {reports/plots/sweep.csv: tokens_per_word_val}}
  - shares: {x: vocab_size, y: {reports/plots/sweep.csv: [frequent_token_share, used_id_share_val]}, y_label: share}
  - renyi_efficiency: {x: vocab_size, y: {reports/plots/sweep.csv: renyi_efficiency_val}}
