//! Prints an exported policy's action: `cargo run --release --example act -- POLICY 0.3 -0.2`.

use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let policy = quickpaw::load_policy(arguments.next().ok_or("expected a policy, then an observation")?)?;
    let observation: Vec<f32> = arguments.map(|number| number.parse()).collect::<Result<_, _>>()?;
    println!("{:?}", policy.act(&observation)?);
    Ok(())
}
