# SpeechBrain's logging, except that the terminal gets only this package's
# progress and other packages' warnings, on standard error.
version: 1
disable_existing_loggers: False
formatters:
  dated:
    format: "%(asctime)s - %(name)s - %(levelname)s - %(message)s"
handlers:
  progress:
    class: speechbrain.utils.logger.TqdmCompatibleStreamHandler
    level: INFO
    stream: ext://sys.stderr
  warnings:
    class: speechbrain.utils.logger.TqdmCompatibleStreamHandler
    level: WARNING
    stream: ext://sys.stderr
  file_handler:
    class: logging.FileHandler
    formatter: dated
    filename: log.txt
    encoding: utf8
loggers:
  cmt_plugin: &shown
    level: DEBUG
    handlers: [progress, file_handler]
    propagate: False
  speechbrain.utils.train_logger: *shown
  __main__: *shown
root:
  level: INFO
  handlers: [warnings, file_handler]
