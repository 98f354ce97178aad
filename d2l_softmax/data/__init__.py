"""From names, files and arrays to batches. `dataset.load` takes these steps:

    raw = readers.read(source, options)       a Table, Pictures or Rows; nothing is decided yet
    held = splits.held_out(y, share, seed)    the test rows
    encoder = Encoder(...)                    fitted on the others, and saved with the run
    rows = encoder.transform(raw)             the one path for train, evaluate and predict

`scaling` and `loaders` then turn the rows into batches on the device.
"""
