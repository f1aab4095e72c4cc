# kubectl apply -k deploy/kubernetes, once the secrets exist; see docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fleetprof
resources: [topics.yaml, worker.yaml, query.yaml, agent.yaml]

# Where you pushed the images.
images:
  - {name: fleetprof-server, newName: registry.example.com/fleetprof-server, newTag: 0.1.0}
  - {name: fleetprof-agent, newName: registry.example.com/fleetprof-agent, newTag: 0.1.0}

# Your Kafka, your bucket, and any other flag of the servers.
configMapGenerator:
  - name: fleetprof
    literals:
      - FLEETPROF_BROKERS=kafka.kafka.svc:9092
      - FLEETPROF_BUCKET=s3://YOUR_BUCKET/fleetprof
      - AWS_REGION=us-east-1
      - FLEETPROF_PARTITIONS=12
      - FLEETPROF_MEMORY_MB=1024
      - FLEETPROF_RETAIN=720h
      - FLEETPROF_RETAIN_MB=1000000
