# What each NVIDIA Xid says about a GPU. Tools disagree on some of these, so edit it to suit your site. An entry
# is its meaning, or a map that also has a `fault` and an `action` as docs/reference/formats.md lists them.
#
# Source: the "immediate action" column of NVIDIA's Xid catalog,
# https://docs.nvidia.com/deploy/xid-errors/analyzing-xid-catalog.html, as of 2025-10-29 and as mirrored in
# github.com/leptonai/gpud. The grouping into classes is fleetvet's. The catalog gives no action from 162 on,
# so those are classed by their names. 173 is newer than the catalog, and is from the driver's nverror.h.

# An Xid older than this no longer counts: the benchmarks and the health counters judge the GPU.
expires_after: 48h

# The GPU is defective until it is reset, which is the action unless another is given. For 64 the catalog
# says to reset and then contact support. Xid 154 names its own action.
reset:
  46: the GPU stopped processing
  48: {meaning: double-bit ECC error, fault: memory}
  54: {meaning: auxiliary power is not connected, fault: power, action: reseat}
  62: {meaning: internal micro-controller halt, fault: firmware}
  64: {meaning: memory remapping failed, fault: memory, action: replace-part}
  74: {meaning: NVLink error, fault: link}
  79: {meaning: the GPU has fallen off the bus, fault: lost, action: reboot}
  95: {meaning: uncontained memory error, fault: memory}
  109: context switch timeout
  110: {meaning: security fault, fault: firmware}
  119: {meaning: GSP RPC timeout, fault: firmware}
  120: {meaning: GSP error, fault: firmware}
  136: {meaning: link training failed, fault: link}
  140: {meaning: unrecovered ECC error, fault: memory}
  143: initialisation error
  151: {meaning: key rotation error, action: reboot}
  154: the driver asks for a recovery action
  155: {meaning: NVLink software-defined error, fault: link}
  156: resource retirement
  158: fatal timeout
  167: {meaning: fatal PCIe timeout, fault: link, action: reboot}
  169: {meaning: security micro-controller halt, fault: firmware}
  171: {meaning: uncorrectable DRAM error, fault: memory}
  172: {meaning: uncorrectable SRAM error, fault: memory}
  173: {meaning: fatal failure of the link to the CPU, fault: link, action: reboot}

# As `reset` where the driver's line says "Fatal". Otherwise ignored: Xid 154 follows if anything is needed.
reset_if_fatal:
  144: {meaning: NVLink SAW error, fault: link}
  145: {meaning: NVLink RLW error, fault: link}
  146: {meaning: NVLink TLW error, fault: link}
  147: {meaning: NVLink TREX error, fault: link}
  148: {meaning: NVLink NVLPW_CTRL error, fault: link}
  149: {meaning: NVLink NETIR error, fault: link}
  150: {meaning: NVLink MSE error, fault: link}

# The GPU goes on working, but is suspect. So it is after an Xid in no class, which includes those that the
# catalog calls unused.
watch:
  63: {meaning: memory was marked for remapping, fault: memory, action: reset-gpu}
  78: {meaning: a virtual GPU did not start, fault: setup, action: fix-setting}
  92: {meaning: high rate of single-bit ECC errors, fault: memory}
  94: {meaning: contained memory error, fault: memory}
  142: video encoder error
  157: a resource could not be retired
  159: {meaning: error on the link to the CPU, fault: link}
  160: {meaning: a memory channel was marked for repair, fault: memory, action: reset-gpu}
  161: {meaning: a memory channel could not be repaired, fault: memory}
  164: {meaning: the power smoothing circuit is nearly worn out, fault: power}
  165: {meaning: the power smoothing circuit is worn out, fault: power}
  166: {meaning: an NVLink carried traffic before its encryption was set up, fault: setup}
  168: {meaning: the GPU's usable memory has shrunk, fault: memory}
  170: {meaning: error on an encrypted NVLink, fault: link}

# Usually the application's fault, or an echo of another Xid. They do not count.
application:
  8: the GPU stopped processing a channel
  11: invalid push buffer stream
  13: graphics engine exception
  25: illegal push buffer stream
  31: memory page fault
  32: corrupted push buffer stream
  39: copy engine error
  40: copy engine error
  41: copy engine error
  43: a channel was reset
  45: clean-up after an earlier error
  60: video processor exception
  68: video decoder error
  69: graphics engine class error
  70: copy engine error
  71: copy engine error
  72: copy engine error
  75: copy engine error
  76: copy engine error
  77: copy engine error
  80: corrupted data was sent to the GPU
  82: JPEG decoder error
  83: video decoder error
  84: video decoder error
  85: copy engine error
  86: optical flow engine error
  88: video decoder error
  89: video decoder error
  96: video decoder error
  97: video decoder error
  98: video decoder error
  99: JPEG decoder error
  100: JPEG decoder error
  101: JPEG decoder error
  102: JPEG decoder error
  103: JPEG decoder error
  104: JPEG decoder error
  105: JPEG decoder error
  126: copy engine error
  127: copy engine error
  128: copy engine error
  129: copy engine error
  130: copy engine error
  131: copy engine error
  132: copy engine error
  133: copy engine error
  134: copy engine error
  135: copy engine error
  137: NVLink privilege error
  139: optical flow engine error
  141: CUDA fast path error

# They need no action, and do not count.
ignore:
  14: unused
  37: firmware error
  38: firmware error
  44: fault during a context switch
  66: illegal access by the driver
  67: illegal access by the driver
  93: the InfoROM is written too often
  106: test message
  107: test message
  108: unused
  121: corrected error on the link to the CPU
  152: DLA error
  153: DLA timeout
  162: power smoothing is on again
  163: power smoothing is off

# An NVSwitch's error (SXid) makes the node defective if the driver's line says "Fatal". Of the others, these make
# it suspect. Source: NVIDIA's Fabric Manager guide, appendix D, as mirrored in github.com/leptonai/gpud.
watch_switch:
  10004: {meaning: the NVSwitch is too hot, fault: thermal, action: check-cooling}
  10005: {meaning: the NVSwitch was too hot, fault: thermal, action: check-cooling}
  11004: {meaning: traffic stalled on a route that is not allowed, fault: link}
  12028: {meaning: traffic stalled on an error of a port, fault: link}
  19084: {meaning: a link's heartbeat timed out, fault: link}
  20012: {meaning: a link is broken or inconsistent, fault: link, action: reseat}
