fn main() {
    // The migrations are built in, so a new file must trigger a rebuild.
    println!("cargo:rerun-if-changed=../../migrations");
}
