# Prints synthetic records or timings, from the facts that `standin` has noted. The noise depends only on the
# node, device, benchmark and day, so a page's figures are the same in every run and with every awk.

$1 == "slow" { loss[$2, $3, $4] = $5 / 100 }
$1 == "wrong" { wrong[$2, $3] = 1 }
$1 == "swap" { swaps[$2, $3]++; loss[$2, $3, "gemm"] = loss[$2, $3, "hbm"] = wrong[$2, $3] = 0 }
$1 == "driver" { driver[$2] = $3 }

function seed(text,    i) {
    state = 1
    for (i = 1; i <= length(text); i++) {
        state += index("0123456789abcdefghijklmnopqrstuvwxyz", substr(text, i, 1))
        state = (state * 48271 + int(state / 65536)) % 2147483647
    }
}

# About normal, with a mean of 0 and this standard deviation.
function noise(deviation,    i, sum) {
    for (i = 0; i < 12; i++) sum += (state = state * 48271 % 2147483647) / 2147483647
    return (sum - 6) * deviation
}

# As a share of the usual.
function speed(node, gpu, benchmark) {
    seed(node gpu benchmark (swaps[node, gpu] + 0))
    return (1 + noise(0.005)) * (1 - loss[node, gpu, benchmark] - loss[node, "all", benchmark])
}

function print_record(node, gpu, benchmark,    level, step, values) {
    printf "{\"node\":\"%s\",\"cohort\":\"stand-in_synthetic\",\"benchmark\":\"%s\",", node, benchmark
    if (time) printf "\"time\":\"%s\",\"run\":\"synthetic-%d\",", time, day
    printf "\"device\":\"%s\",\"device_id\":\"GPU-synthetic-%s-%d\",", gpu, node, substr(gpu, 4) + 8 * swaps[node, gpu]
    printf "\"versions\":{\"nvidia-driver\":\"%s\"},", (node in driver) ? driver[node] : "550.90"
    printf "\"metric\":\"%s\",", benchmark == "gemm" ? "bf16" : "triad"
    if (benchmark == "gemm" && wrong[node, gpu]) {
        print "\"outcome\":\"failed\",\"fault\":\"corruption\",\"detail\":\"the product is wrong\"}"
        return
    }
    level = (benchmark == "gemm" ? 700 : 3000) * speed(node, gpu, benchmark)
    seed(day "d" node gpu benchmark)
    level *= 1 + noise(0.002)
    for (step = 0; step < 5; step++) values = values sprintf("%s%.1f", step ? "," : "", level * (1 + noise(0.001)))
    printf "\"unit\":\"%s\",\"better\":\"higher\",\"values\":[%s]}\n", benchmark == "gemm" ? "TFLOP/s" : "GB/s", values
}

# Each rank works, and then waits in the all-reduce for the slowest.
function print_timings(ranks,    rank, step, pace, work, longest) {
    print "rank,step,op,duration,node"
    for (rank = 0; rank < ranks; rank++) pace[rank] = speed(names[int(rank / 8) + 1], "gpu" rank % 8, "gemm")
    for (step = 0; step < 20; step++) {
        for (longest = rank = 0; rank < ranks; rank++) {
            work[rank] = 0.6 / pace[rank] * (1 + noise(0.005))
            if (work[rank] > longest) longest = work[rank]
        }
        for (rank = 0; rank < ranks; rank++) {
            printf "%d,%d,compute,%.3f,%s\n", rank, step, work[rank], names[int(rank / 8) + 1]
            printf "%d,%d,all_reduce,%.3f,%s\n", rank, step, 0.05 + longest - work[rank], names[int(rank / 8) + 1]
        }
    }
}

END {
    count = split(nodes, names)
    if (job) print_timings(8 * count)
    kinds = split(benchmarks, benchmark_names)
    for (n = 1; n <= count; n++)
        for (b = 1; b <= kinds; b++)
            for (g = 0; g < 8; g++) print_record(names[n], "gpu" g, benchmark_names[b])
}
