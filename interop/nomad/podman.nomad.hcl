# The image holds a shell and nothing else. wireproof puts its own command in the place of this one.
variable "image" {
  default = "localhost/shell"
}

job "shell" {
  group "shell" {
    task "shell" {
      driver = "podman"

      config {
        image        = var.image
        command      = "/bin/false"
        network_mode = "none"
      }
    }
  }
}
