# The same tuning as the embedded server's: fewer and quicker trips between server and worker.
system.enableActivityEagerExecution:
  - value: true
history.transferProcessorMaxPollRPS:
  - value: 1000
matching.numTaskqueueReadPartitions:
  - value: 1
matching.numTaskqueueWritePartitions:
  - value: 1
# Python's SDK escapes letters outside ASCII, so a context of 1 MiB can come as 3 MiB.
limit.blobSize.error:
  - value: 3500000
# How long a dead worker keeps a task of a workflow that its caller started.
history.defaultWorkflowTaskTimeout:
  - value: "3s"
# When workers fall behind, projects take turns.
matching.enableFairness:
  - value: true
# The default, except in the development server.
system.forceSearchAttributesCacheRefreshOnRead:
  - value: false
# Nothing here uses the HTTP API, which a web page could reach. No request can have this `Host`.
frontend.httpAllowedHosts:
  - value: ["no host"]
