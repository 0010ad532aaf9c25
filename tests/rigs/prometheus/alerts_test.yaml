# For `promtool test rules`. How long the alerts wait, and what they say; test_alerts.py has which fault raises which.
rule_files: [../../../configs/prometheus/alerts.yaml]
evaluation_interval: 5m
tests:
  - name: a defective node alerts unless its own fleet holds it
    interval: 5m
    input_series:
      - {series: 'fleetvet_node_verdict{instance="a",node="free",cohort="c",verdict="defective"}', values: 1x6}
      - {series: 'fleetvet_node_verdict{instance="a",node="held",cohort="c",verdict="defective"}', values: 1x6}
      - {series: 'fleetvet_node_verdict{instance="a",node="fine",cohort="c",verdict="defective"}', values: 0x6}
      - {series: 'fleetvet_node_verdict{instance="a",node="away",cohort="c",verdict="defective"}', values: 1x6}
      - {series: 'fleetvet_node_maintenance{instance="a",node="away"}', values: 1x6}
      - {series: 'fleetvet_node_held{instance="a",node="free"}', values: 0x6}
      - {series: 'fleetvet_node_held{instance="a",node="held"}', values: 1x6}
      - {series: 'fleetvet_node_held{instance="b",node="free"}', values: 1x6}
    alert_rule_test:
      - {alertname: FleetvetDefectiveNodeInService, eval_time: 10m}
      - alertname: FleetvetDefectiveNodeInService
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, node: free, cohort: c, verdict: defective}
            exp_annotations: {summary: "free is defective, and fleetvet does not hold it"}

  - name: the breaker alerts at once
    interval: 5m
    input_series:
      - {series: fleetvet_night_blocked_holds, values: 0 12}
    alert_rule_test:
      - {alertname: FleetvetHoldsBlocked, eval_time: 0m}
      - alertname: FleetvetHoldsBlocked
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: The circuit breaker stopped 12 holds; look for a common cause}

  - name: a shared part alerts once it is defective
    interval: 5m
    input_series:
      - {series: 'fleetvet_shared_fault{kind="uplink",part="r1",verdict="suspect"}', values: 1x3}
      - {series: 'fleetvet_shared_fault{kind="switch",part="r2",verdict="defective"}', values: 1x3}
    alert_rule_test:
      - alertname: FleetvetSharedFault
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, kind: switch, part: r2, verdict: defective}
            exp_annotations: {summary: "r2 is at fault as a whole (switch); see fleetvet status"}

  - name: a night is overdue 36 hours after the last
    interval: 5m
    input_series:
      - {series: fleetvet_night_finished_timestamp_seconds, values: 3600x460}
    alert_rule_test:
      - {alertname: FleetvetNightOverdue, eval_time: 37h}
      - alertname: FleetvetNightOverdue
        eval_time: 37h5m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "No night has finished for 36 hours, so the verdicts are stale"}

  - name: silence alerts after an hour
    interval: 5m
    input_series:
      - {series: 'fleetvet_node_verdict{node="n",verdict="healthy"}', values: 1x23 stale}
    alert_rule_test:
      - {alertname: FleetvetGaugesMissing, eval_time: 2h55m}
      - alertname: FleetvetGaugesMissing
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "No verdicts reach Prometheus, so no other fleetvet alert can fire"}

  - name: a cohort alerts when more than half of it is inconclusive
    interval: 5m
    input_series:
      - {series: 'fleetvet_node_verdict{node="a1",cohort="a",verdict="inconclusive"}', values: 1x12}
      - {series: 'fleetvet_node_verdict{node="a2",cohort="a",verdict="inconclusive"}', values: 1x12}
      - {series: 'fleetvet_node_verdict{node="a3",cohort="a",verdict="inconclusive"}', values: 1x12}
      - {series: 'fleetvet_node_verdict{node="a4",cohort="a",verdict="inconclusive"}', values: 0x12}
      - {series: 'fleetvet_node_verdict{node="b1",cohort="b",verdict="inconclusive"}', values: 1x12}
      - {series: 'fleetvet_node_verdict{node="b2",cohort="b",verdict="inconclusive"}', values: 0x12}
    alert_rule_test:
      - alertname: FleetvetCohortUnmeasured
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, cohort: a, verdict: inconclusive}
            exp_annotations: {summary: 75% of a is inconclusive}

  - name: a change in the fleet alerts, and a remark on its data does not
    interval: 5m
    input_series:
      - {series: 'fleetvet_fleet_findings{kind="change"}', values: "1"}
      - {series: 'fleetvet_fleet_findings{kind="split"}', values: "0"}
      - {series: 'fleetvet_fleet_findings{kind="noisy"}', values: "4"}
    alert_rule_test:
      - alertname: FleetvetFleetFinding
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: warning, kind: change}
            exp_annotations: {summary: The fleet has a finding of the kind change; see fleetvet judge}

  - name: a doubt alerts after three days without a break, and a hold after seven
    interval: 5m
    input_series:
      - {series: 'fleetvet_node_verdict{node="always",verdict="suspect"}', values: 1x864}
      - {series: 'fleetvet_node_verdict{node="at-times",verdict="inconclusive"}', values: 1x287 0x287 1x288}
      - {series: 'fleetvet_node_verdict{node="fine",verdict="healthy"}', values: 1x864}
      - {series: 'fleetvet_node_held_timestamp_seconds{node="waiting",holder="hand"}', values: -259200x1152}
    alert_rule_test:
      - alertname: FleetvetNodeUnresolved
        eval_time: 3d
        exp_alerts:
          - exp_labels: {severity: info, node: always, verdict: suspect}
            exp_annotations: {summary: always has been suspect for three days}
      - {alertname: FleetvetNodeHeldLong, eval_time: 3d23h}
      - alertname: FleetvetNodeHeldLong
        eval_time: 4d
        exp_alerts:
          - exp_labels: {severity: info, node: waiting}
            exp_annotations: {summary: waiting has been held for a week}

  - name: an undelivered message alerts at once
    interval: 5m
    input_series:
      - {series: fleetvet_undelivered_messages, values: 0 2}
    alert_rule_test:
      - {alertname: FleetvetMessagesUndelivered, eval_time: 0m}
      - alertname: FleetvetMessagesUndelivered
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "2 of fleetvet's messages have not been delivered; see fleetvet status"}

  - name: a group and a setting are told once, with their number of nodes
    interval: 5m
    input_series:
      - {series: 'fleetvet_node_verdict{node="a",verdict="defective"}', values: 1x12}
      - {series: 'fleetvet_node_verdict{node="b",verdict="defective"}', values: 1x12}
      - {series: 'fleetvet_node_explained{node="a",kind="rack",part="r1"}', values: 1x12}
      - {series: 'fleetvet_node_explained{node="b",kind="rack",part="r1"}', values: 1x12}
      - {series: 'fleetvet_node_problem{node="c",kind="drift"}', values: 1x12}
      - {series: 'fleetvet_node_drift{node="c",setting="governor"}', values: 1x12}
    alert_rule_test:
      - {alertname: FleetvetDefectiveGroupInService, eval_time: 10m}
      - alertname: FleetvetDefectiveGroupInService
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, kind: rack, part: r1}
            exp_annotations: {summary: "2 defective nodes share a cause (rack r1), and fleetvet does not hold them"}
      - {alertname: FleetvetDrift, eval_time: 55m}
      - alertname: FleetvetDrift
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: info, setting: governor}
            exp_annotations: {summary: governor differs from the cohort's on 1 of the nodes; correct it or waive it}
