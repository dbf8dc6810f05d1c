//! A learning curve from another program.

use std::ops::Range;
use std::path::Path;

use super::curve_file::{self, Runs};
use super::curve_header::{Columns, Header};
use super::lines::stretches;
use crate::statistics::{Estimate, mean};
use crate::{Error, files};

const MAX_BYTES: u64 = 64 << 20;
/// Seeds seldom start and end at the very same step. The user is told if one cuts off a greater share of the others.
const SLACK: f64 = 0.02;

#[derive(Debug)]
pub(super) struct Curve {
    runs: Runs,
    /// The columns that it was read from.
    pub source: String,
    /// Which of the user's `--columns` those are.
    pub chosen: Option<usize>,
}

impl Curve {
    pub fn read(path: &Path, chosen: &[Columns]) -> Result<Self, Error> {
        Self::parse(&files::read_text(path, MAX_BYTES)?, chosen).map_err(files::bad_input(path))
    }

    fn parse(text: &str, chosen: &[Columns]) -> Result<Self, String> {
        // The CSV reader counts lines rightly only with these ends.
        let text = &text.replace("\r\n", "\n").replace('\r', "\n");
        let header = Header::find(text, chosen)?;
        let more = if header.returns.len() > 1 { " and its like" } else { "" };
        let sum = if header.has_lengths { "the sum of " } else { "" };
        let [returns, steps] = [header.returns[0], header.steps].map(|at| header.name(at).escape_debug());
        let source = format!("`{returns}`{more} against {sum}`{steps}`");
        let curve = Self { runs: curve_file::runs(text, &header)?, source, chosen: header.chosen };
        match curve.common_range() {
            [first, last] if first > last => Err("its seeds have no range of steps in common".into()),
            _ => Ok(curve),
        }
    }

    pub fn seeds(&self) -> usize {
        self.runs.len()
    }

    /// Each seed's name, and its first and last steps.
    fn spans(&self) -> impl Iterator<Item = (&String, [f64; 2])> {
        self.runs.iter().map(|(name, points)| (name, [points[0][0], points[points.len() - 1][0]]))
    }

    /// The steps that every seed spans.
    fn common_range(&self) -> [f64; 2] {
        self.spans().fold([0.0, f64::INFINITY], |all, (_, own)| [all[0].max(own[0]), all[1].min(own[1])])
    }

    /// Names a seed that is much shorter than the others.
    pub fn caution(&self) -> Option<String> {
        let [first, last] = self.common_range();
        let [least, most] =
            self.spans().fold([first, last], |all, (_, own)| [all[0].min(own[0]), all[1].max(own[1])]);
        let slack = SLACK * (most - least);
        self.spans().find_map(|(name, own)| match own {
            [_, end] if end == last && most - last > slack => {
                Some(format!("seed {name:.80} ends at {last} steps, and cuts the others, which reach {most}"))
            }
            [start, _] if start == first && first - least > slack => Some(format!(
                "seed {name:.80} starts at {first} steps, and cuts the others, which start at {least}"
            )),
            _ => None,
        })
    }

    /// The mean over seeds, wherever one has a point and all others have points around it.
    pub fn points(&self) -> Vec<(f64, Estimate)> {
        let [first, last] = self.common_range();
        let mut steps: Vec<_> = self.runs.values().flatten().map(|point| point[0]).collect();
        steps.retain(|x| (first..=last).contains(x));
        steps.sort_by(f64::total_cmp);
        steps.dedup();
        let point = |stretch: Range<usize>| {
            let [from, to] = [steps[stretch.start], steps[stretch.end - 1]];
            let sample = Vec::from_iter(self.runs.values().map(|points| mean_between(points, from, to)));
            (from.midpoint(to), Estimate::student(&sample))
        };
        stretches(steps.len()).map(point).collect()
    }
}

/// The mean of the returns from the steps `from` to `to`. Without any, it is on the straight line across the gap.
fn mean_between(points: &[[f64; 2]], from: f64, to: f64) -> f64 {
    let start = points.partition_point(|point| point[0] < from);
    let end = points.partition_point(|point| point[0] <= to);
    if start < end {
        return mean(points[start..end].iter().map(|point| point[1]));
    }
    let [before, after] = [points[start - 1], points[start]];
    let share = (from.midpoint(to) - before[0]) / (after[0] - before[0]);
    (1.0 - share) * before[1] + share * after[1]
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "env_steps,return,seed\n1000,-1.5,0\n2000000,1250.25,0\n1000,3,1\n2000000,4,1\n";

    fn runs(text: &str) -> Result<Vec<Vec<[f64; 2]>>, String> {
        Curve::parse(text, &[]).map(|curve| curve.runs.into_values().collect())
    }

    #[test]
    fn other_programs_logs_are_read_as_they_are_saved() {
        let one = vec![[500.0, -3.0], [800.0, 7.5]];
        for text in [
            "#{\"t_start\": 1.5, \"env_id\": \"A-v0\"}\nr,l,t\n-3,500,0.1\n7.5,300,0.2",
            "time/total_timesteps,eval/mean_reward,rollout/ep_rew_mean\n500,,-3\n600,1,\n800,,7.5",
            "Wall time,Step,Value\n1.5,500,-3\n2.5,800,7.5",
            "Step,x - _step,x - _step__MIN,x - r,x - r__MIN,x - r__MAX\n500,1,1,-3,0,0\n800,2,2,7.5,0,0",
            "eval/num steps total,expl/num steps total,eval/Average Returns\n1,500,-3\n2,800,7.5",
            "AverageReturn_all_train_tasks,AverageReturn_all_test_tasks,Number of env steps total\n0,-3,500\n0,7.5,800",
            "Evaluation/AverageReturn,TotalEnvSteps\n-3,500\n7.5,800",
            "env_step,rew,time\n500,-3,1\n800,7.5,2",
            "iteration,env_steps,wall_s,return_pre,return_post\n1,500,1,0,-3\n2,800,2,0,7.5",
        ] {
            assert_eq!(runs(text), Ok(vec![one.clone()]), "{text}");
        }
        for text in [
            "env_step,reward,reward:shaded,reward:a/test.csv,reward:b/test.csv\n500,0,0,-3,1\n800,0,0,7.5,2",
            "global_step,a - r,a - r__MIN,b - r,b - r__MIN\n500,-3,0,1,0\n800,7.5,0,,\n800,,,2,0",
        ] {
            assert_eq!(runs(text), Ok(vec![one.clone(), vec![[500.0, 1.0], [800.0, 2.0]]]), "{text}");
        }
        let chosen = ["x,y".parse().unwrap(), "frame, Score,id".parse().unwrap()];
        let curve = Curve::parse("id,Frame,score,step,value\n4,500,-3,1,1\n4,800,7.5,2,2", &chosen).unwrap();
        assert_eq!((&curve.runs["4"], curve.chosen), (&one, Some(1)));
    }

    #[test]
    fn a_long_curve_is_averaged_and_a_short_seed_is_named() {
        let rows: String = (1..=1500).map(|row| format!("{row},{}\n", 100 * (row % 2))).collect();
        let points = Curve::parse(&format!("env_steps,return\n{rows}"), &[]).unwrap().points();
        assert!(points.len() == 750 && points.iter().all(|(_, y)| y.value == 50.0));

        let caution = |end: u32| {
            let text = format!("env_steps,return,seed\n0,1,a\n100,1,a\n0,1,b\n{end},1,b");
            Curve::parse(&text, &[]).unwrap().caution()
        };
        assert!(
            caution(10).unwrap().contains("seed b ends at 10 steps, and cuts the others, which reach 100")
        );
        assert_eq!(caution(99), None);
    }

    #[test]
    fn a_curve_reads_the_same_however_it_was_saved() {
        let clean = vec![vec![[1e3, -1.5], [2e6, 1250.25]], vec![[1e3, 3.0], [2e6, 4.0]]];
        for text in [
            CLEAN,
            &CLEAN.replace('\n', "\r\n"),
            &CLEAN.replace('\n', "\r"),
            &format!("\u{feff}PEARL, as we ran it\r\n\r\n{},,\r\n", CLEAN.replace('\n', "\r\n")),
            &CLEAN.replace(',', ";").replace('.', ",").replace("env_steps;return", " Env steps ;RETURN"),
            &CLEAN
                .replace(',', "\t")
                .replace("2000000", "2,000,000")
                .replace("1000\t", "1,000\t")
                .replace("1250", "1,250"),
            "seed;return;env_steps\n0;1.250,25;2.000.000\n0;\u{2212}1,5;1.000\n1;3;1.000\n1;4;2.000.000\n",
            ",seed,env_steps,loss,return\n0,0,1e3,7,-1.5\n1,0,5e3,7,\n2,0.0,2e6,,1250.25\n3,1,1000.000,7,3\n4,1,2e6,7,4\n",
            &format!("{CLEAN}# again\n{CLEAN}"),
        ] {
            assert_eq!(runs(text).as_ref(), Ok(&clean), "{text}");
        }
    }

    #[test]
    fn what_cannot_be_trusted_is_named() {
        for (text, part) in [
            ("", "expected a header with the columns `env_steps` and `return`"),
            ("env_steps,returns\n1,2", "did you mean `returns`?"),
            ("Frame,Score\n1,2", "--columns STEPS,RETURN to name its own; found [Frame, Score]"),
            ("env_steps,return\n1,2\n5,3\n2,4", "go back at line 4, from 5 to 2"),
            ("env_steps,return,run\n1,2,a\n5,3,a\n2,4,a", "within the run `a`"),
            ("Step,a - x,a - x__MIN,a - y,a - y__MIN\n1,2,2,3,3", "--columns"),
            (&format!("{}Mean Reward\n1", "loss,".repeat(200)), "found [Mean Reward] among others"),
            ("env_steps,return\n", "no row"),
            ("env_steps,return\n1,2\n1,3", "a column `seed` tells runs apart"),
            ("env_steps,return\n1,2\n2,inf", "line 3 has `inf` under `return`"),
            ("env_steps,return\n1M,2", "`1M` under `env_steps`"),
            ("env_steps,return\n1,2,5", "line 2 has 3 cells"),
            ("env_steps,return,Return\n1,2,5", "two columns"),
            ("env_steps\treturn\n1\t950\n2\t1,050", "separator of thousands"),
            ("env_steps,return,seed\n1,2,0\n2,3,1", "no range of steps in common"),
            ("env_steps,return,seed\n1,2,0\n2,3,", "line 3 has nothing under `seed`"),
        ] {
            let message = runs(text).unwrap_err();
            assert!(message.contains(part), "{text}: {message}");
        }
    }

    #[test]
    fn seeds_with_other_steps_are_interpolated_and_never_extrapolated() {
        let curve =
            Curve::parse("env_steps,return,seed\n0,0,a\n40,8,a\n10,10,b\n20,0,b\n60,20,b", &[]).unwrap();
        let means = Vec::from_iter(curve.points().iter().map(|(x, y)| [*x, y.value]));
        assert_eq!(means, [[10.0, 6.0], [20.0, 2.0], [40.0, 9.0]]);
    }
}
