# What `dvc repro` runs, and how. docs/parameters.md lists the ranges and presets.
# A preset's values win over the sections here, and a study's own over both.

# The studies that `dvc repro` builds.
run: [demo, demo_modes]

# A recipe, in place of each task's own. A study's own preset wins.
preset: ''

# Seeds the networks and the folds of cross-validation. The split and the label draws have theirs in `catalog`.
seed: 0

# How public datasets are downloaded.
fetch:
  # A folder of files downloaded by hand, under their Zenodo names. They are checked and used where they lie.
  downloads: data/downloads
  # Further attempts after a download breaks off, arrives damaged or is turned away by the rate limit.
  retries: 4
  # Wait before the first retry. It doubles with each one.
  pause_s: 10.0

# Which labels are used for training, and which are held out to score it.
catalog:
  # Share of the labelled groups held out for scoring, where there is no official split. 0 holds nothing out.
  holdout: 0.2
  # `official` uses a dataset's own test set or folds when it has them; `groups` always draws the holdout.
  split: official
  # Which official fold is held out.
  test_fold: 0
  # Keep this many training labels a class and score on the rest. 0 keeps all.
  labels_per_class: 0
  # The seed that chooses the held-out groups.
  split_seed: 0
  # The seed that chooses the labels which `labels_per_class` keeps.
  draw_seed: 0
  # Keep this many classes and call the rest `Others`. 0 keeps all.
  commonest_classes: 0

# What is extracted from each recording, and how recordings are cut.
features:
  # `mel` is for timbre, `pitch` for the melody method, and `chroma` for the propagation paper's raga network.
  kind: mel
  # The rate in Hz at which mel spectrograms are made.
  sample_rate: 16000
  # The mel spectrogram's window, in samples.
  fft: 1024
  # The mel spectrogram's hop, in samples.
  hop: 320
  # The number of mel bands.
  mels: 128
  # The pretrained encoders of timbre, one or a list: `musicnn`, a Hugging Face name, or a path. `none` uses none.
  pretrained: [openai/whisper-base, musicnn]
  # How many layers of a speech encoder, such as Whisper, are run. Early ones describe timbre; later ones, words.
  pretrained_layers: 2
  # Run every Hugging Face model as a speech encoder, whatever its type. Models saved before 0.3.0 set this.
  pretrained_as_speech: false
  # The pitch tracker. `comb` is less accurate under accompaniment. Models saved before 0.3.0 set it.
  tracker: network
  # The speech filter: the built-in one, the propagation paper's, or none.
  speech: default
  # For `panns`: the path of `Cnn14_16k_mAP=0.438.pth`.
  panns_checkpoint: ''
  # Keep speech in the graph, and give this class to speech in labelled recordings. Empty keeps speech out.
  speech_class: ''
  # The length in seconds of a chunk, which is a node of the graph and a step of the timeline.
  chunk_s: 5
  # Recordings shorter than this are skipped.
  shortest_s: 0.0
  # The address of a Dask scheduler whose workers extract the features. Empty uses this machine's cores.
  cluster: ''

# The encoders: self-supervised training on the archive, and the papers' supervised training on the labels.
train_encoder:
  # `compact` and `persian` take one-second slices; the propagation paper's two take whole chunks.
  # `cnn_lstm_norm_first` is the raga network of models saved before 0.3.0.
  network: compact
  # `contrastive` trains the encoder and then its classifier; `cross_entropy` trains both at once.
  loss: contrastive
  # After `contrastive` training and the classifier, add a third phase that trains both together.
  fine_tune: false
  # Draw labelled windows uniformly and leave them unchanged. Otherwise classes are balanced and windows are
  # augmented. The pseudo-label rounds always augment, as their consistency loss needs.
  plain_batches: false
  # Whether to start from the bundled encoder, and keep it as an embedding. It is a `compact` one for the default
  # spectrogram, and is left out with any other.
  primer: true
  # Steps of self-supervised contrastive training on the whole archive. A small archive takes fewer.
  pretrain_steps: 1200
  # The most epochs in each phase of supervised training.
  epochs: 6
  # A study trains a separate network for this many epochs, as the `supervised` baseline. At 0, the baseline is the
  # network as it was before the pseudo-label rounds.
  baseline_epochs: 0
  # Steps in an epoch. 0 takes one pass over the labelled windows, but at least 20 steps.
  epoch_steps: 0
  # Epochs are shortened so that a phase takes no more steps than this. 0 sets no limit.
  most_steps: 400
  # A phase stops after this many epochs without a better loss, and keeps its best weights.
  patience: 3
  # Share of the labelled groups set aside for early stopping. At 0, the training loss is used.
  validation: 0.0
  # How many models are trained. With several, each is validated on its own fold of the groups.
  folds: 1
  # Share of the labelled groups that no model trains on, kept for SSA to learn from.
  stacking: 0.0
  # Windows in a batch.
  batch: 64
  # Adam's peak learning rate.
  learning_rate: 0.002
  # Use warm-up, a cosine decay to zero and weight decay in each phase. Otherwise the rate is constant.
  anneal: true
  # The temperature of the contrastive loss.
  temperature: 0.08
  # The most seconds of audio held in memory for a phase of training. 0 holds all.
  sample_s: 20000
  # Random augmentation of training windows. 0 turns that augmentation off.
  augment:
    # The largest pitch shift.
    semitones: 6.0
    # The largest time shift, as a share of the window.
    shift: 0.04
    # The largest change of speed, as a share.
    stretch: 0.1
    # The standard deviation of a smooth random gain across the spectrum.
    gain_db: 1.0
    # The share of windows that get a noise floor, 30 to 60 dB below their peak.
    noise: 0.0
  # How ragas, dastgahs and makams are described, and how their tonics are found.
  melody:
    # The delay of the time-delayed pitch surfaces.
    delay_s: 0.4
    # How far to each side of a moment a long phrase reaches.
    phrase_s: 4.0
    # How many of the archive's phrases serve as landmarks.
    phrases: 600
    # How many principal components of the description are kept. Whitening then leaves at most 128.
    dimensions: 256
    # How many similar pieces vote on a tonic.
    tonic_neighbours: 15
    # Whether a given tonic that the melody plainly contradicts is set aside in labelling. It is still written out.
    check_tonics: true

# The graph, and the rounds of training on its pseudo-labels.
propagate:
  # Neighbours of each node.
  k: 10
  # How many of them may be chunks of the node's own recording.
  own_edges: 1
  # An edge's weight is the cosine similarity to this power.
  gamma: 3.0
  # How far labels diffuse. Near 1, they reach the whole graph.
  alpha: 0.9
  # The most iterations of the conjugate gradient solver.
  iterations: 100
  # The relative residual at which the solver stops early.
  tolerance: 0.001
  # Give each labelled recording, and each class, the same weight in the graph.
  balance: true
  # How much a linear probe counts against the diffusion. 0 is the diffusion alone, and 1 the probe alone.
  probe_share: 0.5
  # How often the probe is fitted again, each time with more of the most certain pseudo-labels.
  refits: 6
  # What is added to the diagonal of the probe's scatter within classes. More keeps it nearer the classes' means.
  shrinkage: 0.3
  # The embeddings of the timbre graph. `learned` is the supervised network's; the rest see no labels.
  views: [self_supervised, primer, spectral, pretrained]
  # How much a chunk's embedding of timbre is averaged with similar chunks just before and after it.
  context: 1.0
  # Whether the embeddings of timbre are whitened together, which plays down the ways in which neighbours differ.
  whiten: true
  # Rounds in which the supervised network trains on the graph's pseudo-labels.
  rounds: 2
  # Steps in a round. 0 takes one pass over all windows.
  round_steps: 200
  # The share of each class's pseudo-labels that the last round uses. Below 1, earlier rounds use fewer.
  trusted: 0.85
  # The weight of the consistency loss between two augmented copies of a window.
  consistency: 0.5
  # The chance that a chunk keeps the label of the one before, which smooths the timeline. 0 judges each alone.
  persistence: 0.95
  # The confidence from which a label is called `sure`.
  sure: 0.95

# Stacked slice-level aggregation (SSA): a meta-classifier over the probabilities of consecutive windows.
train_ssa:
  # The input lengths that each get a meta-classifier. Those shorter than the network's window are skipped.
  lengths_s: [1, 2, 3, 4, 5, 10, 15, 20, 30]
  # How much the graph's classifier counts in the saved model, against the supervised network and its SSA. At 1 the
  # model has neither, and at 0 they decide alone.
  view_share: 1.0
  # The width of the meta-classifier's hidden layer.
  hidden: 64
  # The meta-classifier's training steps.
  steps: 150
  # The folds of the cross-validation that chooses between the meta-classifier and averaging.
  folds: 3

# Wrong labels, copies, and what to label next.
audit:
  # Look for the same audio in another encoding. Files with the same bytes are always found.
  copies: true
  # The most labelled recordings that labels are judged against.
  references: 3000
  # How many passages the review page lists under Label next.
  queue: 200

# Scores against known labels, and the map.
evaluate:
  # How many draws of labels are scored, where `catalog.labels_per_class` or `label_counts` is set.
  draws: 10
  # Plot accuracy at each of these numbers of labels a class, such as `[1, 2, 5, 10]`.
  label_counts: []
  # The most recordings drawn on the t-SNE map. 0 draws no map.
  map_points: 1000
  # How many equal bins of confidence the calibration error is measured in.
  calibration_bins: 10

# The HTML report.
report:
  # The most rows that a list of recordings shows on the page. The CSV files hold them all.
  rows: 10

studies:
  demo:
    sources: [demo_instruments]
    # So that the demo downloads nothing.
    features: {pretrained: none}
  demo_modes:
    task: mode
    sources: [demo_modes]
    features: {pretrained: none}

  # Each dataset alone: see docs/datasets.md.
  tinysol:
    sources: [tinysol]
  irmas:
    task: ensemble
    sources:
    - {name: irmas, role: train}
    - irmas_test
    published:
    - {name: Micro F1, value: 0.674, source: "Zhong et al., arXiv 2306.08850", metric: multi_label.micro_f1}
    protocol: Test excerpts are used in self-training, without their labels. A training excerpt counts as a solo.
  fsd50k:
    sources:
    - name: fsd50k
      classes: [Accordion, Cymbal, Drum_kit, Guitar, Organ, Piano, Tabla, Trumpet]
  audioset:
    sources:
    - name: audioset
      classes: [Flute, Sitar, Tabla]
  pcid:
    sources: [pcid]
  nava:
    sources: [nava]
  nava_dastgah:
    task: mode
    sources: [nava_dastgah]
  pim:
    task: mode
    preset: indian_ragas
    sources:
    - name: pim
      classes: [Bhairavi, Bihag, Des, Jog, Kedar, Khamaj, Malkauns, Maru_bihaag, Nayaki_kanada, Shuddha_kalyan, Sohni, Yaman]
  saraga_hindustani:
    task: mode
    sources: [saraga_hindustani]
    catalog: {commonest_classes: 10}
  saraga_carnatic:
    task: mode
    sources: [saraga_carnatic]
    catalog: {commonest_classes: 10}
  compmusic_hindustani:
    task: mode
    sources: [compmusic_hindustani]
    published:
    - {name: Accuracy, value: 0.98, source: "Gulati et al., ISMIR 2016", metric: held_out.propagation.recording.accuracy}
    protocol: We hold out whole artists, once, where the dataset has no official split.
  compmusic_carnatic:
    task: mode
    sources: [compmusic_carnatic]
    published:
    - {name: Accuracy, value: 0.87, source: "Gulati et al., ISMIR 2016", metric: held_out.propagation.recording.accuracy}
    protocol: We hold out whole artists, once, where the dataset has no official split.
  otmm_makam:
    task: mode
    sources: [otmm_makam]
    published:
    - {name: "Accuracy, tonic known", value: 0.718, source: "Karakurt et al., DLfM 2016", metric: held_out.propagation.recording.accuracy}
    protocol: We hold out whole artists, once. The published figure is over ten folds, which are not in the Zenodo record.

  # The two papers: see docs/papers.md.
  indian_instruments:
    preset: indian_instruments
    sources:
    - name: fsd50k
      classes: [Accordion, Cymbal, Drum_kit, Guitar, Organ, Piano, Tabla, Trumpet]
      class_map: {Drum_kit: Drum kit}
    - {name: audioset, optional: true, classes: [Flute, Sitar, Tabla]}
    - {name: irmas, classes: [Flute, Piano, Trumpet, Violin]}
    - {name: tinysol, classes: [Accordion, Flute, Trumpet_C, Violin], class_map: {Trumpet_C: Trumpet}}
    - {name: tabla_solo, optional: true}
    - {name: archive, alias: labelled, optional: true, folder: data/supplied/instruments/labelled}
    - name: archive
      alias: unlabelled
      optional: true
      role: unlabelled
      folder: data/supplied/instruments/unlabelled
      truth: data/supplied/instruments/gold.csv
    catalog: {split: groups}
    published:
    - {name: "Accuracy 1, supervised", value: 0.483, source: "arXiv 2601.03626, Table 3", metric: held_out.supervised.recording.accuracy}
    - {name: "Accuracy 1, propagation", value: 0.846, source: "arXiv 2601.03626, Table 3", metric: held_out.propagation.recording.accuracy}
    - {name: "Accuracy 2, supervised", value: 0.632, source: "arXiv 2601.03626, Table 3", metric: hidden.supervised.recording.accuracy}
    - {name: "Accuracy 2, propagation", value: 0.917, source: "arXiv 2601.03626, Table 3", metric: hidden.propagation.recording.accuracy}
    protocol: >-
      The paper has 20 classes with Prasar Bharati's recordings, which are not public. The public sources give 11, and
      10 without AudioSet. Clips with two of the classes are left out. We hold out whole songs and uploaders.
      Accuracy 2 needs an archive of your own with checked labels.
  indian_ragas:
    task: mode
    preset: indian_ragas
    sources:
    - pim
    - name: archive
      alias: unlabelled
      optional: true
      role: unlabelled
      folder: data/supplied/ragas/unlabelled
      truth: data/supplied/ragas/gold.csv
    catalog: {commonest_classes: 41}
    published:
    - {name: "Precision by chunk, supervised", value: 0.63, source: "arXiv 2601.03626, Table 4", metric: held_out.supervised.chunk.precision}
    - {name: "Recall by chunk, supervised", value: 0.57, source: "arXiv 2601.03626, Table 4", metric: held_out.supervised.chunk.recall}
    - {name: "F1 by chunk, supervised", value: 0.60, source: "arXiv 2601.03626, Table 4", metric: held_out.supervised.chunk.f1}
    - {name: "Precision by file, supervised", value: 0.76, source: "arXiv 2601.03626, Table 4", metric: held_out.supervised.recording.precision}
    - {name: "Recall by file, supervised", value: 0.80, source: "arXiv 2601.03626, Table 4", metric: held_out.supervised.recording.recall}
    - {name: "F1 by file, supervised", value: 0.77, source: "arXiv 2601.03626, Table 4", metric: held_out.supervised.recording.f1}
    - {name: "Precision by chunk, propagation", value: 0.65, source: "arXiv 2601.03626, Table 4", metric: held_out.propagation.chunk.precision}
    - {name: "Recall by chunk, propagation", value: 0.59, source: "arXiv 2601.03626, Table 4", metric: held_out.propagation.chunk.recall}
    - {name: "F1 by chunk, propagation", value: 0.62, source: "arXiv 2601.03626, Table 4", metric: held_out.propagation.chunk.f1}
    - {name: "Precision by file, propagation", value: 0.83, source: "arXiv 2601.03626, Table 4", metric: held_out.majority_vote.recording.precision}
    - {name: "Recall by file, propagation", value: 0.82, source: "arXiv 2601.03626, Table 4", metric: held_out.majority_vote.recording.recall}
    - {name: "F1 by file, propagation", value: 0.82, source: "arXiv 2601.03626, Table 4", metric: held_out.majority_vote.recording.f1}
    - {name: F1 of the speech filter on speech, value: 0.97, source: "arXiv 2601.03626, Table 2"}
    - {name: F1 of the speech filter on music, value: 0.99, source: "arXiv 2601.03626, Table 2"}
    protocol: >-
      The paper adds 48,630 unlabelled chunks from Prasar Bharati, which are not public, and lists neither its 41 ragas
      nor its test files. We take the 41 with most recordings and hold out whole singers where they are known. PIM is
      published as spectrograms, so no speech filter can run on it, and Table 2 is not measured.
  persian_pcid15:
    preset: persian
    sources: [pcid]
    published:
    - {name: "SSA, 1 s", value: 0.8909, source: "doi:10.5334/tismir.271", metric: windows.ssa.1s}
    - {name: "SSA, 30 s", value: 0.9708, source: "doi:10.5334/tismir.271", metric: windows.ssa.30s}
    protocol: >-
      The paper's test list is not published. We hold out whole recordings, and SSA learns from some that no model saw.
  persian_pcid5:
    preset: persian
    sources:
    - {name: pcid, classes: [Kamancheh, Ney, Santur, Setar, Tar]}
    published:
    - {name: "SSA, length not stated", value: 0.9978, source: "doi:10.5334/tismir.271, Table 2"}
    protocol: The paper's test list is not published. We hold out whole recordings.
  persian_nava:
    preset: persian
    sources: [nava]
    published:
    - {name: "SSA on corrected labels, length not stated", value: 0.9988, source: "doi:10.5334/tismir.271, Table 2"}
    protocol: >-
      The paper's corrections are not published, so labels are Nava's own unless you correct them. The dev list is
      trained on.
  persian_pcid5_on_nava:
    preset: persian
    sources:
    - {name: pcid, role: train, classes: [Kamancheh, Ney, Santur, Setar, Tar]}
    - {name: nava, role: test, parts: [test]}
    published:
    - {name: "SSA on corrected labels, 1 s", value: 0.973, source: "doi:10.5334/tismir.271", metric: windows.ssa.1s}
    - {name: "SSA on corrected labels, 30 s", value: 1.0, source: "doi:10.5334/tismir.271", metric: windows.ssa.30s}
    protocol: >-
      The paper's corrections are not published, so labels are Nava's own unless you correct them. All of PCID is
      trained on.
  persian_pcid15_on_nava:
    preset: persian
    sources:
    - {name: pcid, role: train}
    - {name: nava, role: test, parts: [test]}
    published:
    - {name: "SSA on corrected labels, 1 s", value: 0.9465, source: "doi:10.5334/tismir.271", metric: windows.ssa.1s}
    - {name: "SSA on corrected labels, 30 s", value: 0.9929, source: "doi:10.5334/tismir.271", metric: windows.ssa.30s}
    - {name: "Averaging, 1 s", value: 0.9414, source: "doi:10.5334/tismir.271", metric: windows.averaging.1s}
    protocol: >-
      The paper's corrections are not published, so labels are Nava's own unless you correct them. All of PCID is
      trained on. The paper does not name the test set of its averaging figure, but sets it against the same 94.65%.
  persian_nava_on_pcid5:
    preset: persian
    sources:
    - {name: nava, role: train}
    - {name: pcid, role: test, classes: [Kamancheh, Ney, Santur, Setar, Tar]}
  persian_dastgah:
    preset: persian
    sources: [nava_dastgah]
    published:
    - {name: "SSA, 30 s", value: 0.3482, source: "doi:10.5334/tismir.271", metric: windows.ssa.30s}
    protocol: As in the paper, the timbre network is asked for the dastgah. The dev list is trained on.
  persian_frozen:
    preset: persian
    sources: [pcid]
    train_encoder: {fine_tune: false}
    published:
    - {name: "Frozen encoder, 1 s", value: 0.9191, source: "doi:10.5334/tismir.271", metric: windows.single.1s}
    protocol: The paper does not name the test set of this figure. Compare with the study persian_fine_tuned.
  persian_fine_tuned:
    preset: persian
    sources: [pcid]
    train_encoder: {fine_tune: true}
    published:
    - {name: "Fine-tuned encoder, 1 s", value: 0.8728, source: "doi:10.5334/tismir.271", metric: windows.single.1s}
    protocol: The paper does not name the test set of this figure. Compare with the study persian_frozen.
  persian_plain_cnn:
    preset: persian
    sources: [pcid]
    train_encoder: {loss: cross_entropy}
    published:
    - {name: "Plain CNN, 1 s", value: 0.9016, source: "doi:10.5334/tismir.271", metric: windows.single.1s}
    protocol: The paper does not name the test set of this figure. Compare with the study persian_pcid15.
  persian_single_model:
    preset: persian
    sources: [pcid]
    train_encoder: {folds: 1}
    published:
    - {name: "Single model, 5 s", value: 0.9236, source: "doi:10.5334/tismir.271", metric: windows.averaging.5s}
    - {name: "SSA over five models, 5 s", value: 0.9827, source: "doi:10.5334/tismir.271"}
    protocol: The paper does not name the test set of these figures. Compare with the study persian_pcid15.
