from shop import listings, storefront, support, warehouse

# By the path at which each is served.
APPS = {"/api/inngest": storefront, "/warehouse/api/inngest": warehouse}
# The shop opens without these. Each has something wrong with it, for Stepwell to diagnose.
SIDE_APPS = {"/listings/api/inngest": listings, "/support/api/inngest": support}
