"""What every torch model shares: the loop, augmentation and pretrained backbones."""
