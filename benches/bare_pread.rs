//! The least that a read loop can do: the yardstick for diskprobe's own overhead.
//! Usage: `bare_pread FILE SECONDS`. Prints reads a second.

use std::os::unix::fs::FileExt;
use std::time::Instant;

const BLOCK: usize = 16384;

#[repr(align(4096))]
struct Aligned([u8; BLOCK]);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, path, seconds] = <[String; 3]>::try_from(Vec::from_iter(std::env::args())).map_err(|_| "FILE SECONDS")?;
    let (file, seconds) = (std::fs::File::open(path)?, seconds.parse::<f64>()?);
    let blocks = file.metadata()?.len() / BLOCK as u64;
    let (mut buffer, mut random, mut reads) = (Box::new(Aligned([0; BLOCK])), 1u64, 0u64);
    let started = Instant::now();
    while started.elapsed().as_secs_f64() < seconds {
        for _ in 0..1024 {
            random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            file.read_exact_at(&mut buffer.0, (((random >> 32) * blocks) >> 32) * BLOCK as u64)?;
        }
        reads += 1024;
    }
    println!("{}", reads as f64 / started.elapsed().as_secs_f64());
    Ok(())
}
