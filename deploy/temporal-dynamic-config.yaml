# The same tuning as the embedded server's: fewer and quicker trips between server and worker.
system.enableActivityEagerExecution:
  - value: true
history.transferProcessorMaxPollRPS:
  - value: 1000
matching.numTaskqueueReadPartitions:
  - value: 1
matching.numTaskqueueWritePartitions:
  - value: 1
# Nothing here uses the HTTP API, which a web page could reach. No request can have this `Host`.
frontend.httpAllowedHosts:
  - value: ["no host"]
