"""Tools from what a Django project already has: its models and its DRF viewsets."""
