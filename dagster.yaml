# Read by `dagster dev -w workspace.yaml` when DAGSTER_HOME is not set.
instance_class: {module: feed_assets.orchestration.internals, class: BatchingInstance}
telemetry: {enabled: false}
nux: {enabled: false}
sensors: {use_threads: true}
