description: Every storage benchmark at length, on --dir or on the targets that a copy of this file names
settle: 2s
# targets:
#   scratch: /mnt/nvme
#   hot: {path: /mnt/hot, shared: true, max_nodes: 8, cache: 1TiB, same_as: hot-s3}
#   hot-s3: {path: s3://hot/fleetvet, endpoint: "https://s3.example.org"}
#   corpus: {path: /data/corpus, read_only: true}
benchmarks:
  - name: storage-io
    params: {size: 4GiB, step_time: 200ms, max_time: 8s, max_written: 32GiB}
  - name: storage-checkpoint
    params: {shard_size: 1GiB, max_time: 30s, max_written: 20GiB}
  - name: storage-dataset
    params: {files: 10000, shard_size: 256MiB, max_time: 10s, max_read: 2GiB, max_written: 16GiB}
  - name: storage-cache
  - name: storage-mirror
