# Each stage is built for every study in `run`. See docs/experiments.md.
#
# `deps` lists a stage's data, then its own code, then on two lines the code that all stages share. A test holds these
# lists to what each script imports.
stages:
  # It runs every time, and so needs no list. The others rerun when a file that it writes for them changes.
  plan:
    cmd: python -m stages.plan
    always_changed: true
    params: [run, preset]
    outs:
      # Kept while it runs, for the fingerprint of an archive that is not on this machine.
      - data/plan: {persist: true}

  fetch:
    foreach: ${run}
    do:
      cmd: python -m stages.fetch ${item}
      params: [fetch]
      deps: [
        "data/plan/${item}/fetch.json", "data/plan/${item}/inputs.json",
        stages/fetch.py, naghma/steps/fetch.py, naghma/datasets, naghma/catalog/cells.py, naghma/catalog/classes.py,
        naghma/catalog/durations.py, naghma/catalog/editors.py, naghma/catalog/headings.py,
        naghma/catalog/label_rows.py, naghma/catalog/listing.py, naghma/catalog/names.py, naghma/catalog/records.py,
        naghma/catalog/scan.py, naghma/catalog/sheets.py, naghma/catalog/spans.py, naghma/catalog/times.py,
        naghma/catalog/workbook.py, naghma/process.py,
        stages/__init__.py, naghma/__init__.py, naghma/steps/workspace.py, naghma/steps/timings.py,
        naghma/settings, naghma/errors.py, naghma/progress.py, naghma/store.py,
      ]
      outs:
        - data/${item}/fetch

  catalog:
    foreach: ${run}
    do:
      cmd: python -m stages.catalog ${item}
      params: [catalog]
      deps: [
        "data/plan/${item}/catalog.json", "data/plan/${item}/inputs.json", "data/plan/${item}/corrections.csv",
        "data/${item}/fetch",
        stages/catalog.py, naghma/steps/catalog.py, naghma/catalog, naghma/process.py,
        stages/__init__.py, naghma/__init__.py, naghma/steps/workspace.py, naghma/steps/timings.py,
        naghma/settings, naghma/errors.py, naghma/progress.py, naghma/store.py,
      ]
      outs:
        - data/${item}/catalog
        - data/${item}/truth
        # Keys and paths alone, so that a label or a correction leaves the features be.
        - data/${item}/contents
        # Which recording each name and each correction stood for in earlier runs.
        - data/${item}/identities.json:
            persist: true

  features:
    foreach: ${run}
    do:
      cmd: python -m stages.features ${item}
      params: [features]
      deps: [
        "data/plan/${item}/features.json", "data/${item}/contents",
        stages/features.py, naghma/steps/features.py, naghma/features, naghma/catalog/records.py,
        naghma/catalog/scan.py, naghma/hardware.py, naghma/process.py,
        stages/__init__.py, naghma/__init__.py, naghma/steps/workspace.py, naghma/steps/timings.py,
        naghma/settings, naghma/errors.py, naghma/progress.py, naghma/store.py,
      ]
      outs:
        - data/${item}/features

  train_encoder:
    foreach: ${run}
    do:
      cmd: python -m stages.train_encoder ${item}
      params: [seed, train_encoder]
      deps: [
        "data/plan/${item}/train_encoder.json", "data/${item}/catalog", "data/${item}/features",
        stages/train_encoder.py, naghma/steps/features.py, naghma/steps/training.py, naghma/classify, naghma/corpus,
        naghma/embed, naghma/features, naghma/labelling, naghma/model, naghma/papers, naghma/catalog/cells.py,
        naghma/catalog/classes.py, naghma/catalog/headings.py, naghma/catalog/records.py, naghma/catalog/scan.py,
        naghma/catalog/sheets.py, naghma/catalog/splits.py, naghma/catalog/times.py, naghma/catalog/workbook.py,
        naghma/hardware.py, naghma/process.py, naghma/tensors.py,
        stages/__init__.py, naghma/__init__.py, naghma/steps/workspace.py, naghma/steps/timings.py,
        naghma/settings, naghma/errors.py, naghma/progress.py, naghma/store.py,
      ]
      outs:
        - data/${item}/embeddings
        - models/${item}/encoder

  propagate:
    foreach: ${run}
    do:
      cmd: python -m stages.propagate ${item}
      params: [seed, preset, propagate]
      deps: [
        "data/plan/${item}/propagate.json", "data/${item}/catalog", "data/${item}/features", "models/${item}/encoder",
        "data/${item}/embeddings",
        stages/propagate.py, naghma/steps/features.py, naghma/steps/training.py, naghma/classify, naghma/corpus,
        naghma/embed, naghma/features, naghma/labelling, naghma/model, naghma/papers, naghma/catalog/cells.py,
        naghma/catalog/classes.py, naghma/catalog/headings.py, naghma/catalog/records.py, naghma/catalog/scan.py,
        naghma/catalog/sheets.py, naghma/catalog/splits.py, naghma/catalog/times.py, naghma/catalog/workbook.py,
        naghma/hardware.py, naghma/process.py, naghma/tensors.py,
        stages/__init__.py, naghma/__init__.py, naghma/steps/workspace.py, naghma/steps/timings.py,
        naghma/settings, naghma/errors.py, naghma/progress.py, naghma/store.py,
      ]
      outs:
        - data/${item}/propagate
        - models/${item}/propagated

  train_ssa:
    foreach: ${run}
    do:
      cmd: python -m stages.train_ssa ${item}
      params: [seed, train_ssa]
      deps: [
        "data/plan/${item}/train_ssa.json", "data/${item}/catalog", "data/${item}/features", "data/${item}/propagate",
        "data/${item}/embeddings", "models/${item}/propagated",
        stages/train_ssa.py, naghma/steps/features.py, naghma/steps/ssa.py, naghma/steps/training.py, naghma/classify,
        naghma/corpus, naghma/embed, naghma/features, naghma/labelling, naghma/model, naghma/papers,
        naghma/catalog/cells.py, naghma/catalog/classes.py, naghma/catalog/headings.py, naghma/catalog/records.py,
        naghma/catalog/scan.py, naghma/catalog/sheets.py, naghma/catalog/splits.py, naghma/catalog/times.py,
        naghma/catalog/workbook.py, naghma/hardware.py, naghma/process.py, naghma/tensors.py,
        stages/__init__.py, naghma/__init__.py, naghma/steps/workspace.py, naghma/steps/timings.py,
        naghma/settings, naghma/errors.py, naghma/progress.py, naghma/store.py,
      ]
      outs:
        - data/${item}/train_ssa
        - models/${item}/model

  audit:
    foreach: ${run}
    do:
      cmd: python -m stages.audit ${item}
      params: [seed, audit]
      deps: [
        "data/plan/${item}/audit.json", "data/${item}/catalog", "data/${item}/features", "data/${item}/propagate",
        "data/${item}/embeddings",
        stages/audit.py, naghma/steps/audit.py, naghma/steps/features.py, naghma/steps/training.py, naghma/auditing,
        naghma/classify, naghma/corpus, naghma/embed, naghma/features, naghma/labelling, naghma/model, naghma/papers,
        naghma/catalog/cells.py, naghma/catalog/classes.py, naghma/catalog/headings.py, naghma/catalog/records.py,
        naghma/catalog/scan.py, naghma/catalog/sheets.py, naghma/catalog/splits.py, naghma/catalog/times.py,
        naghma/catalog/workbook.py, naghma/hardware.py, naghma/process.py, naghma/tensors.py,
        stages/__init__.py, naghma/__init__.py, naghma/steps/workspace.py, naghma/steps/timings.py,
        naghma/settings, naghma/errors.py, naghma/progress.py, naghma/store.py,
      ]
      outs:
        - data/${item}/audit

  evaluate:
    foreach: ${run}
    do:
      cmd: python -m stages.evaluate ${item}
      params: [evaluate]
      deps: [
        "data/plan/${item}/evaluate.json", "data/${item}/catalog", "data/${item}/truth", "data/${item}/propagate",
        "data/${item}/train_ssa", "data/${item}/embeddings", "data/${item}/features",
        stages/evaluate.py, naghma/steps/evaluate.py, naghma/steps/features.py, naghma/steps/training.py,
        naghma/classify, naghma/corpus, naghma/embed, naghma/features, naghma/labelling, naghma/model, naghma/papers,
        naghma/reporting, naghma/catalog/annotations.py, naghma/catalog/cells.py, naghma/catalog/classes.py,
        naghma/catalog/headings.py, naghma/catalog/holdout.py, naghma/catalog/records.py, naghma/catalog/scan.py,
        naghma/catalog/sheets.py, naghma/catalog/splits.py, naghma/catalog/times.py, naghma/catalog/workbook.py,
        naghma/hardware.py, naghma/history/record.py, naghma/process.py, naghma/tensors.py,
        stages/__init__.py, naghma/__init__.py, naghma/steps/workspace.py, naghma/steps/timings.py,
        naghma/settings, naghma/errors.py, naghma/progress.py, naghma/store.py,
      ]
      outs:
        - data/${item}/evaluate
        - reports/${item}/record: {cache: false}
        - reports/${item}/intervals.csv: {cache: false}
      metrics:
        - reports/${item}/summary.json: {cache: false}
        - reports/${item}/metrics.json: {cache: false}
      plots:
        - reports/${item}/plots/methods.csv: {cache: false, template: stages/plots/methods.json}
        - reports/${item}/plots/confusion.csv: {cache: false, template: stages/plots/confusion.json}
        - reports/${item}/plots/map.csv: {cache: false, template: stages/plots/map.json}
        - reports/${item}/plots/lengths.csv: {cache: false, template: stages/plots/lengths.json}
        - reports/${item}/plots/label_curve.csv: {cache: false, template: stages/plots/label_curve.json}
        - reports/${item}/plots/training.csv: {cache: false, template: stages/plots/training.json}

  report:
    foreach: ${run}
    do:
      cmd: python -m stages.report ${item}
      # Every key, so that it runs after any change, and refuses if a stage that reads the key was skipped.
      params: [
        seed, preset, "studies.${item}", fetch, catalog, features, train_encoder, propagate, train_ssa, audit, evaluate,
        report,
      ]
      deps: [
        "data/plan/${item}/report.json", "data/${item}/fetch", "data/${item}/catalog", "data/${item}/features",
        "data/${item}/propagate", "data/${item}/audit", "data/${item}/evaluate", "models/${item}/model",
        stages/report.py, naghma/steps/plan.py, naghma/steps/report.py, naghma/steps/track.py, naghma/reporting,
        naghma/auditing/result.py, naghma/catalog/cells.py, naghma/catalog/classes.py, naghma/catalog/corrections.py,
        naghma/catalog/records.py, naghma/catalog/sample.py, naghma/catalog/scan.py, naghma/catalog/sheets.py,
        naghma/catalog/splits.py, naghma/catalog/times.py, naghma/catalog/workbook.py,
        naghma/classify/cross_validation.py, naghma/classify/head.py, naghma/classify/presence.py,
        naghma/classify/scores.py, naghma/history/git.py, naghma/history/record.py, naghma/labelling/overlaps.py,
        naghma/labelling/result.py, naghma/process.py,
        stages/__init__.py, naghma/__init__.py, naghma/steps/workspace.py, naghma/steps/timings.py,
        naghma/settings, naghma/errors.py, naghma/progress.py, naghma/store.py,
      ]
      outs:
        - reports/${item}/report.html
        - reports/${item}/labels.csv
        - reports/${item}/scores.csv
        - reports/${item}/segments.csv
        - reports/${item}/pieces.csv
        - reports/${item}/skipped.csv
        - reports/${item}/suspects.csv
        - reports/${item}/copies.csv
        - reports/${item}/clusters.csv
        # Uncached, which turns off DVC's run cache for this stage, so that a repeated experiment is logged too.
        - reports/${item}/.naghma.json: {cache: false}
        - reports/${item}/run.json: {cache: false}
