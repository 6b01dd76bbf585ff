use pgsub_harness::Pgsub;

const IN_BALANCE: &str = "SELECT (SELECT sum(bbalance) FROM pgbench_branches) = sum(delta)
    AND (SELECT sum(tbalance) FROM pgbench_tellers) = sum(delta)
    AND (SELECT sum(abalance) FROM pgbench_accounts) = sum(delta), count(*) FROM pgbench_history";

#[test]
fn its_scripts_run_in_every_mode() {
    let pgsub = Pgsub::start();
    let run = |script: &str, mode: &str| {
        pgsub.run_program("pgbench", &["--no-vacuum", "--client=3", "--transactions=10", "-b", script, "-M", mode])
    };
    for setup in [&["--initialize", "--foreign-keys"][..], &["--initialize", "--init-steps=dtGvp", "--partitions=3"]] {
        pgsub.run_program("pgbench", setup);
        assert_eq!(pgsub.value("SELECT count(*) FROM pgbench_accounts"), "100000");
        for script in ["tpcb-like", "simple-update", "select-only"] {
            for mode in ["simple", "extended", "prepared"] {
                let report = run(script, mode);
                assert!(report.contains("actually processed: 30/30"), "{report}");
            }
            if script == "tpcb-like" {
                assert_eq!(pgsub.rows(IN_BALANCE), ["t|90"]);
            }
        }
    }
}
